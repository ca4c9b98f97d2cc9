"""Makes Python import the trial's code instead of the workspace's.

It runs as `sitecustomize` in the project's Python, in a trial tree that is not mounted.

Whichever way a module of the workspace is found (PYTHONPATH, a .pth file, an editable install's
finder), the trial's file is loaded in its place. It uses only what Python 3.7 has.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from typing import Any


class ImportRedirect:
    """An import finder that loads the workspace's modules from the trial tree."""

    def __init__(self, root: str, folder: str) -> None:
        self._root = root + os.sep
        self._folder = folder + os.sep

    def moved(self, path: str) -> str:
        real = os.path.realpath(path) + os.sep
        if not path or real.startswith(self._folder) or not real.startswith(self._root):
            return path
        inside = os.path.normpath(self._folder + real[len(self._root) :])
        # A borrowed environment is a link back to the workspace.
        return path if os.path.realpath(inside) + os.sep == real else inside

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        finders = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (f.find_spec(name, path, target) for f in finders if hasattr(f, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec is None:
            return None
        if not (spec.has_location and spec.origin):
            places = list(spec.submodule_search_locations or ())
            if places != [self.moved(place) for place in places]:
                spec.submodule_search_locations = [self.moved(place) for place in places]
            return spec
        moved = self.moved(spec.origin)
        if moved == spec.origin:
            return spec
        if not os.path.exists(moved):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return spec_from_file_location(name, moved)


def _install() -> None:
    folder = os.environ["ACP_TRIAL_FOLDER"]
    redirect = ImportRedirect(os.environ["ACP_TRIAL_ROOT"], folder)
    sys.path[:] = [redirect.moved(entry) for entry in sys.path]
    sys.meta_path.insert(0, redirect)
    open(os.path.join(folder, ".acp-agent-redirected.tmp"), "w").close()
    # This file hides any other of its name. In a trial of a trial it is on the path twice, and the
    # two must not start each other.
    own = os.path.basename(os.path.dirname(__file__))
    others = [entry for entry in sys.path if os.path.basename(entry) != own]
    hidden = PathFinder.find_spec("sitecustomize", others)
    if hidden and hidden.loader:
        hidden.loader.exec_module(module_from_spec(hidden))


if __name__ == "sitecustomize":
    _install()
