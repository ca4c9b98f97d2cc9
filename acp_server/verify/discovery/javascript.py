"""Finds a JavaScript package's manager, its test script, and the runner behind that script."""

import re
import shutil
from pathlib import Path

from acp_server.core.patterns import lazy_pattern
from acp_server.verify.discovery.files import has, table_at, upwards
from acp_server.verify.discovery.hints import ci_lines
from acp_server.verify.reports import Runner, Suite

_LOCK_FILES = {
    "pnpm-lock.yaml": "pnpm",
    "pnpm-workspace.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
}
_SCRIPT_CALL = lazy_pattern(r"\b(?:npm|pnpm|yarn|bun(?= run))(?: run(?:-script)?)? +(\w[\w:.-]*)")
_LINTS = lazy_pattern(r"(eslint|oxlint|prettier|biome|xo|standard|tsd|tsc --noEmit)( [^;|&]*)?")
_RUNNERS: dict[Runner, str] = {
    "vitest": r"vitest",
    "jest": r"jest|react-scripts test",
    "mocha": r"_?mocha",
    "ava": r"ava",
    "node": r"(node|tsx) (\S+ )*--test",
    "bun": r"bun test",
}


def find(root: Path, folder: Path) -> Suite | None:
    scripts = scripts_in(folder)
    if script := _test_script(root, folder, scripts):
        return behind_script(folder, script, script_command(root, folder, script))
    if has(folder, "package.json") and package_manager(root, folder) == "bun":
        return Suite("bun", "bun test") if has(folder, "bun.lock", "bun.lockb") else None
    return None


def behind_script(folder: Path, script: str, command: str) -> Suite:
    """The suite for a command that runs one of the package's scripts."""
    steps = steps_of(folder, script)
    for index, step in enumerate(steps):
        if runner := runner_in(step):
            # After a `cd` or an `export`, the step would mean something else on its own.
            alone = not any(re.match(r"(cd|export|source|\.) ", each) for each in steps[:index])
            rest = [each for each in steps if each != step and not _SCRIPT_CALL.fullmatch(each)]
            lints = bool(rest) and all(map(_LINTS.fullmatch, rest))
            own = step if lints or (index and alone) else ""
            return Suite(runner, command, test_step=own, rest_lints=lints)
    return Suite("plain", command)


def runner_in(step: str) -> Runner | None:
    known = (r for r, words in _RUNNERS.items() if re.search(rf"(^|[ /])({words})( |$)", step))
    return next(known, None)


def steps_of(folder: Path, script: str) -> list[str]:
    """The commands that a script runs, in order, with those of the scripts that it calls."""
    scripts, seen = scripts_in(folder), set()

    def expand(name: str) -> list[str]:
        seen.add(name)
        steps = []
        for part in (f"pre{name}", name, f"post{name}"):
            for step in filter(None, map(str.strip, scripts.get(part, "").split("&&"))):
                called = [each for each in _SCRIPT_CALL.findall(step) if each in scripts]
                inner = [each for call in called if call not in seen for each in expand(call)]
                steps += [step, *inner]
        return steps

    return expand(script)


def scripts_in(folder: Path) -> dict[str, str]:
    scripts = table_at(folder / "package.json", "scripts")
    return {name: text for name, text in scripts.items() if isinstance(text, str)}


def script_command(root: Path, folder: Path, script: str) -> str:
    manager = package_manager(root, folder)
    manager = manager if shutil.which(manager) else "npm"  # Any of them can run a script.
    return f"{manager} test" if script == "test" and manager != "bun" else f"{manager} run {script}"


def package_manager(root: Path, folder: Path) -> str:
    for up in upwards(root, folder):
        named = str(table_at(up / "package.json").get("packageManager")).partition("@")[0]
        if named in _LOCK_FILES.values():
            return named
        if found := next((tool for name, tool in _LOCK_FILES.items() if has(up, name)), ""):
            return found
    return "npm"


def _test_script(root: Path, folder: Path, scripts: dict[str, str]) -> str:
    """The name of the script that runs the tests: `test`, or else one that CI calls."""
    if scripts.get("test", "").strip() and "no test specified" not in scripts["test"]:
        return "test"
    if not scripts:
        return ""
    in_ci = _SCRIPT_CALL.findall("\n".join(ci_lines(root, folder, _SCRIPT_CALL.pattern)))
    names = [name for name in ("test:unit", *in_ci, "tests", "spec") if name in scripts]
    return next((name for name in names if any(map(runner_in, steps_of(folder, name)))), "")
