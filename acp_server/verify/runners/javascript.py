"""Runs a JavaScript package's test script. `Plain` has already put a probe into its runner."""

import shlex

from acp_server.core.patterns import lazy_pattern
from acp_server.verify.runners.plain import Plain

_SOURCE = lazy_pattern(r".*\.[cm]?[jt]sx?")


class WholeScript(Plain):
    """The driver for ava and `node --test`, which always run whole."""

    compiles = False

    def command(self) -> str:
        """The suite's command and, if a lint or a build stopped it early, its tests alone.

        Otherwise an old lint error would hide every result. A few tests in a trial skip the lint.
        """
        if not (step := self.suite.test_step):
            return self.suite.command
        programs = 'd=$PWD; while [ "$d" ]; do PATH=$d/node_modules/.bin:$PATH; d=${d%/*}; done'
        alone = f"({programs}; eval {shlex.quote(step)})"
        unless_run = f'[ "$(ls "$ACP_OUT")" ] || {alone}'
        whole = f"{self.suite.command} || {{ code=$?; {unless_run}; exit $code; }}"
        if self.only and self.suite.rest_lints:
            return f'if [ "$ACP_TRIAL" ]; then {alone}; else {whole}; fi'
        return whole


class SelectingScript(WholeScript):
    """The driver for jest, vitest and mocha, which can run some of their files."""

    selects = True

    def files(self) -> list[str]:
        files = list(dict.fromkeys(self.suite.local(name).partition("::")[0] for name in self.only))
        return files if all(map(_SOURCE.fullmatch, files)) else []


class Bun(Plain):
    """The driver for `bun test`. A script passes flags on to its last command."""

    compiles = False

    def command(self) -> str:
        flags = '--reporter=junit --reporter-outfile="$ACP_OUT/junit"'
        return f"{self.suite.command} {flags} {self.arguments}"
