"""Runs the test commands that need only a few flags for `Plain` to read their results."""

import re

from acp_server.core.patterns import lazy_pattern
from acp_server.verify.runners.plain import Plain

_SPEC = lazy_pattern(r"\w[\w./-]*_spec\.rb")
_OFFLINE = "${ACP_OFFLINE:+--offline}"  # Otherwise they wait for a network that is not there.
# The switches that the owner configured. Paths are left out: they lead into the owner's tree.
_CMAKE_OPTIONS = r"""sed -n -E 's/^([A-Za-z0-9_]+):(BOOL|STRING|UNINITIALIZED)=([^"\\$]*)$/"""
_CMAKE_OPTIONS += r"""set(\1 "\3" CACHE STRING "")/p'"""


class Ruby(Plain):
    """The driver for RSpec and rake. Only RSpec can run some of its files."""

    compiles = False

    def command(self) -> str:
        files = dict.fromkeys(self.suite.local(name).partition("::")[0] for name in self.only)
        selects = self.suite.command.endswith("rspec") and all(map(_SPEC.fullmatch, files))
        present = "".join(f" $(test -f {file} && echo {file})" for file in files if selects)
        return self.suite.command + present


class PhpUnit(Plain):
    """The driver for PHPUnit and Pest."""

    compiles = False

    def command(self) -> str:
        flags = '--log-junit "$ACP_OUT/junit" --do-not-cache-result'
        return f"{self.suite.command} {flags} {self.arguments}"


class Maven(Plain):
    """The driver for Maven, which would stop at the first module with a failed test."""

    def command(self) -> str:
        flags = f"--batch-mode -Dmaven.test.failure.ignore=true {_OFFLINE}"
        return f"{self.suite.command} {flags} {self.arguments}"


class Gradle(Plain):
    """The driver for Gradle, which writes no results for tests that it holds to be up to date."""

    def command(self) -> str:
        command = re.sub(r" test( |$)", r" cleanTest test\1", self.suite.command, count=1)
        flags = f"--continue --no-daemon --no-build-cache {_OFFLINE}"
        return f"{command} {flags} {self.arguments}"


class Dotnet(Plain):
    """The driver for `dotnet test`."""

    def command(self) -> str:
        flags = '--logger trx --results-directory "$ACP_TMP/trx" ${ACP_OFFLINE:+--no-restore}'
        keep = 'cp "$ACP_TMP"/trx/*.trx "$ACP_OUT" 2>/dev/null'
        return f"{self.suite.command} {flags} {self.arguments}; code=$?; {keep}; exit $code"


class CTest(Plain):
    """The driver for CMake. It builds in the owner's build folder, or else in a temporary one.

    A trial tree always gets its own, since a build folder names its sources by their full path.
    """

    def command(self) -> str:
        configure, _, rest = self.suite.command.rpartition("cmake --build ")
        build = rest.partition(" && ctest ")[0]
        options = "".join(re.findall(r" -D\w+=ON", configure))
        return (
            f'build={build}\nif [ "$ACP_TRIAL" ] || [ ! -f "$build/CTestTestfile.cmake" ]; then\n'
            f'{_CMAKE_OPTIONS} "$build/CMakeCache.txt" > "$ACP_TMP/options" 2>/dev/null\n'
            f'build=$ACP_TMP/build; cmake -C "$ACP_TMP/options" -S . -B "$build"{options} || exit\n'
            'fi\ncmake --build "$build" --parallel "$(getconf _NPROCESSORS_ONLN)" &&\n'
            f'cd "$build" && ctest {self.arguments}'
        )
