"""Finds the scripts that a check command runs, since changing one changes the check. Blocks."""

import re
from contextlib import suppress
from pathlib import Path

from acp_server.core.patterns import lazy_pattern
from acp_server.verify.discovery import text_at
from acp_server.verify.discovery.javascript import steps_of
from acp_server.verify.reports import Suite
from acp_server.verify.roles import MAKEFILES

_SCRIPT = lazy_pattern(
    r"(?:\b(?:python[\d.]*|(?:ba|z)?sh|node|perl|ruby|lua|php|source)|\$[({]\w+[)}])"
    r"(?: +-\w+)* +([\w./-]+\.(?:py|sh|[cm]?js|pl|rb|lua|php))\b"
    r"|(?:^|[;&|])[ \t@-]*([\w.-]*/[\w./-]+)",
    re.MULTILINE,
)


def commands_of(root: Path, suite: Suite) -> list[str]:
    """The suite's command, the npm script behind it, and the scripts that those start."""
    folder, commands = root / suite.folder, [suite.command]
    if called := re.search(r"\b(?:npm|pnpm|yarn|bun)(?: run)? ([\w:.-]+)$", suite.command):
        commands += steps_of(folder, called[1])
    texts, scripts = list(commands), []
    for text in texts if suite.runner == "plain" else ():  # It grows as we go.
        for recipe in _recipes(folder, text):
            texts += [] if recipe in texts else [recipe]
        for script in map("".join, _SCRIPT.findall(text)):
            if script not in scripts:
                scripts.append(script)
                texts += [text_at(folder / script)] if _is_shell(folder / script) else []
    return commands + scripts


def _recipes(folder: Path, command: str) -> list[str]:
    """Return the Makefile recipes of the command's targets and of their prerequisites."""
    calls = re.findall(r"(?:\bmake|\$\(MAKE\))((?: +[\w=-]+)+)", command)
    targets = " ".join(calls).split()
    makefile = "\n".join(text_at(folder / name) for name in MAKEFILES if targets)
    recipes = []
    for target in targets:  # It grows as we go.
        rule = rf"^(?:[\w-]+ +)*{re.escape(target)}(?: +[\w-]+)* *:(.*)((?:\n(?:\t.*|$))*)"
        for needed, recipe in re.findall(rule, makefile, re.MULTILINE):
            targets += [name for name in needed.split() if name not in targets]
            recipes.append(recipe)
    return recipes


def _is_shell(file: Path) -> bool:
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as opened:
                return file.suffix == ".sh" or bool(re.match(rb"#!.*sh\b", opened.read(80)))
    return False
