"""One module for each kind of test runner: how to start it, and how to read its results.

Invariant: results come back on the command's own output, after a marker. We share no file with the
process, so it can run in any sandbox or trial tree.
"""

from acp_server.verify.reports import Runner
from acp_server.verify.runners.base import Driver
from acp_server.verify.runners.cargo import Cargo
from acp_server.verify.runners.go import Go
from acp_server.verify.runners.javascript import Bun, SelectingScript, WholeScript
from acp_server.verify.runners.others import CTest, Dotnet, Gradle, Maven, PhpUnit, Ruby
from acp_server.verify.runners.plain import Plain
from acp_server.verify.runners.python import Pytest, Unittest

DRIVERS: dict[Runner, type[Driver]] = {
    "pytest": Pytest,
    "unittest": Unittest,
    "vitest": SelectingScript,
    "jest": SelectingScript,
    "mocha": SelectingScript,
    "ava": WholeScript,
    "node": WholeScript,
    "bun": Bun,
    "cargo": Cargo,
    "go": Go,
    "ruby": Ruby,
    "phpunit": PhpUnit,
    "ctest": CTest,
    "maven": Maven,
    "gradle": Gradle,
    "dotnet": Dotnet,
    "plain": Plain,
}
