"""Runs as `sitecustomize` in the project's Python, and lets our plugin watch unittest.

It uses only what Python 3.8 has.
"""

import os
import sys
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec


def _load_the_hidden_one() -> None:
    """This file hides the next `sitecustomize`, which may look for another: not this again."""
    folder = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != folder]
    hidden = PathFinder.find_spec("sitecustomize", sys.path)
    if hidden and hidden.loader:
        hidden.loader.exec_module(module_from_spec(hidden))


if __name__ == "sitecustomize":
    import_module("acp_agent_plugin").watch_unittest()
    _load_the_hidden_one()
