"""Reads the Test Anything Protocol, which ava, tape, bats, prove and many others print."""

import re

from acp_server.core.patterns import lazy_pattern
from acp_server.verify.reports import Result, Status, worst_of_each

_TEST = lazy_pattern(r"( *)(not )?ok (\d+)\b( - | |)(.*)")
_DIRECTIVE = lazy_pattern(r"(?:^| )# *(?:(skip|todo)|time=).*", re.IGNORECASE)
_PLAN = lazy_pattern(r"^1\.\.(\d+)", re.MULTILINE)
_SUBTEST = lazy_pattern(r"( *)# Subtest: (.*)")
_DETAIL_LINES = 60


def read_tap(text: str) -> tuple[list[Result], bool]:
    """Return the results, and whether they are as many as the plan said."""
    lines = text.splitlines()
    tests: list[Result] = []
    assertions: list[Result] = []  # tape gives a line to each, under a comment that names the test.
    parents: dict[int, str] = {}  # By their depth.
    versioned, comment, counted = "TAP version" in text, "", 0
    for index, line in enumerate(lines):
        if subtest := _SUBTEST.fullmatch(line):
            parents[len(subtest[1])] = subtest[2]
        elif line.startswith("# "):
            comment = line[2:]
        elif test := _TEST.fullmatch(line):
            indent, failed, number, dash, said = test.groups()
            directive = _DIRECTIVE.search(said)
            skipped = directive and directive[1]
            status: Status = "skipped" if skipped else "failed" if failed else "passed"
            detail = _detail(said, lines[index + 1 : index + _DETAIL_LINES]) if failed else ""
            counted += not indent
            if versioned and comment and dash != " - ":
                assertions.append(Result(comment, status, detail))
                continue
            above = [title for depth, title in sorted(parents.items()) if depth < len(indent)]
            title = _DIRECTIVE.sub("", said).replace(" \u203a ", "::") or number
            tests.append(Result("::".join([*above, title]), status, detail))
    plans = [int(count) for count in _PLAN.findall(text)]
    complete = bool(plans) and sum(plans) == counted and "\nBail out!" not in text
    return tests + worst_of_each(assertions), complete


def _detail(title: str, following: list[str]) -> str:
    end = next((i for i, line in enumerate(following) if _TEST.fullmatch(line)), len(following))
    said = (line.strip() for line in following[:end] if line.startswith((" ", "#")))
    return "\n".join([*(line for line in said if line not in ("---", "...")), title])
