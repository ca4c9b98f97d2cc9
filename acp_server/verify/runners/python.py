"""Runs pytest and unittest, with `python_probe` reporting each result."""

import json
import re
from collections.abc import Sequence

from acp_server.verify.reports import Report
from acp_server.verify.runners.base import Driver, helper, probe
from acp_server.verify.runners.formats import read_reports

# Python imports only the first `sitecustomize` on its path, so ours goes on to the next.
_SITECUSTOMIZE = """\
import os, sys
_here, _own = os.path.dirname(__file__), sys.modules.pop("sitecustomize")
_place = sys.path.index(_here)
sys.path.remove(_here)
try:
    import sitecustomize
except ImportError:
    sys.modules["sitecustomize"] = _own
finally:
    sys.path.insert(_place, _here)
if os.environ.get("ACP_UNITTEST") and sys.version_info >= (3, 7):
    import acp_probe
    acp_probe.watch_unittest()
"""


def watching_unittest(only: Sequence[str] = ()) -> str:
    """Shell lines after which any Python that runs unittest reports its results."""
    return (
        f"{_helpers(only)}{helper('sitecustomize.py', _SITECUSTOMIZE)}"
        'export ACP_UNITTEST=1 PYTHONPATH="$ACP_TMP${PYTHONPATH:+:$PYTHONPATH}"\n'
    )


def keeping_python_path(command: str) -> str:
    """Make a command that sets PYTHONPATH add to ours instead."""
    return re.sub(r"^((?:\w+=\S* )*PYTHONPATH=[\w./:-]+) ", r'\1:"$PYTHONPATH" ', command)


def _helpers(only: Sequence[str]) -> str:
    return helper("acp_probe.py", probe("python_probe.py")) + helper("only", json.dumps(only))


class _Python(Driver):
    selects = True

    def read(self, output: str, reports: list[str], exit_code: int) -> Report:
        return read_reports(self.suite, reports)

    def _selection(self) -> list[str]:
        return [self.suite.local(name) for name in self.only]

    def _command(self) -> str:
        return f"{keeping_python_path(self.suite.command)} {self.arguments}"


class Pytest(_Python):
    """The driver for pytest, which loads the probe as a plugin."""

    def script(self) -> str:
        # A fresh cache leaves nothing behind, and gives a configured `--lf` nothing to go by.
        flags = '-p acp_probe -o cache_dir="$ACP_TMP/cache" --maxfail=0'
        return (
            f"{_helpers(self._selection())}"
            'export PYTHONPATH="${PYTHONPATH:+$PYTHONPATH:}$ACP_TMP"\n'
            f"{self._command()} {flags} --continue-on-collection-errors{self._files()}"
        )

    def _files(self) -> str:
        """Return the selected files as arguments, so that pytest collects no others."""
        files = dict.fromkeys(name.partition("::")[0] for name in self._selection())
        if not all(re.fullmatch(r"[\w./-]+\.py", file) for file in files):
            return ""
        # In a trial tree some may not exist, and pytest would then run none at all.
        return "".join(f" $(test -f ./{file} && echo ./{file})" for file in files)


class Unittest(_Python):
    """The driver for unittest and for Django, which builds on it."""

    def script(self) -> str:
        return watching_unittest(self._selection()) + self._command()
