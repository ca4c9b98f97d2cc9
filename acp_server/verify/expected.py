"""Works out which tests must pass: those that `--expect` or the request names.

Invariant: only names are read from a request, never what it says about them.
"""

import re
from collections.abc import Collection, Iterable, Mapping

from acp_server.core.messages import Data
from acp_server.core.patterns import lazy_pattern
from acp_server.verify.reports import Report, Status, selects
from acp_server.verify.roles import is_test

_WORD = lazy_pattern(r"[\w./-]*\w(?:::[\w-]+)*(?:\[[^\]\s]*\])?")
_QUOTED = lazy_pattern(r"""(?<!\w)([`"'])([^\n]{3,200}?)\1(?!\w)""")
_TEST_NAME = lazy_pattern(r"(.*\.)?(test_?[A-Z_a-z0-9]*_\w+|test_\w+|[Tt]est[A-Z_]\w*)(\[.*)?")


class Expected(Data, tag="expected"):
    """Journal record: tests that a command adds to the turn's `--expect`."""

    tests: tuple[str, ...]
    kindred: tuple[str, ...] = ()  # Failing tests that run the changed function too.


class RequestedTests(Data):
    """The tests that the user asked for, by how sure we are that each name means a test."""

    required: tuple[str, ...] = ()  # Each must select a test.
    likely: tuple[str, ...] = ()  # Words of the request that look like tests.
    possible: tuple[str, ...] = ()  # Quoted titles and other words that could be.
    # Tests that run the changed function too. While they fail, the turn is not verified.
    same_function: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.required or self.likely)

    @property
    def files(self) -> list[str]:
        starts = (name.partition("::")[0] for name in (*self.required, *self.likely))
        return [start for start in starts if "." in start and is_test(start)]


def named_in(
    requests: Iterable[str], required: Iterable[str], same_function: Iterable[str] = ()
) -> RequestedTests:
    text = "\n".join(requests)
    words = dict.fromkeys(word.removeprefix("./") for word in _WORD.findall(text))
    likely = [
        word.rpartition(".")[2] if _TEST_NAME.fullmatch(word) and not _is_path(word) else word
        for word in words
        if _TEST_NAME.fullmatch(word) or "::" in word or (_is_path(word) and is_test(word))
    ]
    possible = [*(title for _, title in _QUOTED.findall(text)), *(w for w in words if "_" in w)]
    needed = tuple(name.removeprefix("./").rstrip("/") for name in required)
    return RequestedTests(needed, tuple(likely), tuple(possible), tuple(same_function))


def selected_by(selectors: Collection[str], names: Iterable[str]) -> list[str]:
    return [name for name in names if any(selects(each, name) for each in selectors)]


def unmet(requested: RequestedTests, after: Report, earlier: Mapping[str, Status]) -> list[str]:
    """The named tests that do not pass now.

    One that passed earlier and is gone is only lost: the request may have been to remove it.
    """
    known = list(dict.fromkeys([*after.tests, *earlier]))
    titles = {name.rpartition("::")[2] for name in known}
    missed: list[str] = []
    for selector in (*requested.required, *requested.likely, *(titles & {*requested.possible})):
        selected = [name for name in known if selects(selector, name)]
        failed = [name for name in selected if after.tests.get(name) == "failed"]
        if failed or any(after.tests.get(name) == "passed" for name in selected):
            missed += failed
        elif selector in requested.required:
            missed += selected or [selector]
        elif selected:
            missed += (name for name in selected if earlier.get(name) != "passed")
        else:  # Its file may not have loaded.
            missed += (n for n in after.named("failed") if selector.startswith(f"{n}::"))
    return list(dict.fromkeys(missed))


def _is_path(word: str) -> bool:
    return bool(re.search(r"\.(py|[cm]?[jt]sx?|go|rs)(::|$)", word))
