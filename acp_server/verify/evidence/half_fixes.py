"""Finds the failing tests that call a changed function, where coverage does not say so.

Only Python's coverage is known test by test. Elsewhere we go by the test's own text.
"""

import re
from collections.abc import Iterator, Mapping, Sequence

from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.source.syntax import parse_file, text_of, walk
from acp_server.verify.edits import FileEdit, title_of
from acp_server.verify.evidence.case import Case
from acp_server.verify.facts import Facts
from acp_server.verify.plan import CheckPlan

TESTS_READ = 20
# How JavaScript names a function without declaring it.
_ASSIGNED = re.compile(r"([\w$]+)\s*[=:]\s*(?:async\s*)?(?:function\b|\([^()]*\)[^=\n]*=>|\w+ =>)")


async def find_half_fixes(case: Case, facts: Facts) -> None:
    seen, coverage = facts.comparison, facts.collected.coverage
    failing = [name for name in seen.still_failing if ".py::" not in name][:TESTS_READ]
    if seen.fixed and failing:
        found = await run_sync(_calling, case.plan, facts, failing)
        facts.collected.coverage = replace(coverage, failing=(*coverage.failing, *found))


def _calling(plan: CheckPlan, facts: Facts, tests: Sequence[str]) -> list[str]:
    names = {*facts.functions}
    for change in plan.among(facts.sources):
        names.update(_assigned_functions(FileEdit(change)))
    if not names:
        return []
    call = re.compile(rf"(?<![\w$])(?:{'|'.join(map(re.escape, names))}) ?\(")
    return [test for test in tests if any(map(call.search, _texts_of(test, plan.sources.tests)))]


def _assigned_functions(edit: FileEdit) -> Iterator[str]:
    for number in (n for n in edit.new.changed if edit.new.lines[n - 1].strip()):
        starts = [number - 1, *(node.start_point[0] for node in edit.new.enclosing(number))]
        found = filter(None, (_ASSIGNED.search(edit.new.lines[row]) for row in starts))
        yield from (each[1] for each in found)


def _texts_of(test: str, files: Mapping[str, str]) -> Iterator[str]:
    """The source of the tests with this one's title. Go names a package in place of a file."""
    file, title = test.partition("::")[0], test.rpartition("::")[2]
    title = title if file in files else title.partition("/")[0]
    for name in [file] if file in files else files:
        if title in files[name] and (tree := parse_file(name, files[name])):
            yield from (text_of(node) for node in walk(tree.root_node) if title_of(node) == title)
