from itertools import islice
from pathlib import Path

import pytest

from acp_server.core.effects import Change
from acp_server.features.fix import diagnosis, prompts
from acp_server.features.fix.ranking import Trace, rank
from acp_server.features.fix.repair import as_edit
from acp_server.features.fix.schedule import asks
from acp_server.source.functions import functions_in

SOURCE = """\
def parse(text):
    return clean(text)
def clean(text):
    if text == "":
        return None
    return text
def unused():
    return 1
"""
FILES = {"a.py": functions_in("a.py", SOURCE)}


def ran(*lines, test="t.py::test_it", failure=None, frames=()):
    return Trace(test, *(tuple(("a.py", n) for n in each) for each in (lines, frames)), failure)


@pytest.mark.parametrize(
    ("target", "code", "others", "expected"),
    [
        (ran(2, 4, 5, failure="!"), "", [ran(2, 4, 6)], ["clean", "parse"]),
        (ran(2, 6, failure="!"), "", [ran(6)], ["parse", "clean"]),
        (ran(2, 6, failure="!"), "", [ran(2, failure="!")], ["parse", "clean"]),
        (ran(6, 2, failure="!", frames=(2, 6)), "", [], ["clean", "parse"]),
        (ran(2, 6, failure="!", test="t.py::test_parse_empty"), "", [], ["parse", "clean"]),
        (ran(failure="!"), "assert clean('')", [], ["clean"]),
        (ran(failure="!", test="t.py::test_parse"), "parse('')", [], ["parse", "clean"]),
        (ran(failure="!", frames=(8,)), "", [], ["unused"]),
        (ran(failure="!"), "assert False", [], []),
    ],
)
def test_ranking(target, code, others, expected):
    assert [s.function.name for s in rank(target, code, others, FILES)] == expected


def test_each_suspect_has_its_turn_whole_and_line_by_line():
    suspects = rank(ran(2, 4, 5, failure="!"), "", [ran(2, 4, 6)], FILES)
    planned = [(a.function.name, a.line and a.line.number) for a in islice(asks(suspects, 999), 27)]

    assert planned[:4] == [("clean", None), ("parse", None), ("clean", 4), ("clean", 4)]
    assert [name for name, _ in planned[19:]] == ["clean", *["parse"] * 7]
    assert all(ask.line for ask in islice(asks(suspects, longest=10), 50))


def test_a_long_function_is_shown_around_the_line():
    source = "def f():\n" + "".join(f"    x{n} = 1\n" for n in range(100))
    (function,) = functions_in("a.py", source)
    request = prompts.for_line(
        prompts.FailureShown("test", "failure"), function, function.lines[51]
    )

    shown = request.messages[0].text
    assert ["def f" in shown, "x50 " in shown, "x5 " in shown, "x95 " in shown] == [1, 1, 0, 0]


@pytest.mark.parametrize(
    ("detail", "gist"),
    [
        (
            'Traceback (most recent call last):\n  File "/p/t.py", line 3, in t\n    f()\n'
            '  File "/usr/x.py", line 1, in g\n  File "/p/a.py", line 7, in f\nKeyError: 1',
            "KeyError: 1",
        ),
        ("t.py:3: in t\n    f()\nE   KeyError: 1\n\na.py:7: KeyError", "KeyError: 1"),
        (
            "TypeError: no\n    at f (file:///p/a.js:7:2)\n    at x (/p/node_modules/x.js:1:1)\n"
            "    at /p/t.js:3:1",
            "TypeError: no",
        ),
    ],
)
def test_printed_failures(detail, gist):
    frames = diagnosis.frames_in(detail, Path("/p"), "")

    assert [(path[0], line) for path, line in frames] == [("t", 3), ("a", 7)]
    assert diagnosis.gist(detail) == gist


def test_the_test_is_shown_as_far_as_it_ran():
    source = "class T:\n    def test_a(self):\n        check(\n            1)\n        later()\n"
    target = Trace("t.py::T::test_a[1]", frames=(("t.py", 3),))

    assert diagnosis.test_code(source, target) == "def test_a(self):\n    check(\n        1)"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a\nb\nc\n" * 3, "a\nb\nc\na\nX\nc\na\nb\nc\n"),
        ("a\na\n", "a\na\na\n"),
        ("a\nb", "a\n"),
        ("a", "b"),
    ],
)
def test_the_edit_fits_one_place(before, after):
    edit = as_edit("t", Change("a.py", before, after))

    assert before.count(edit.old_text) == 1
    assert before.replace(edit.old_text, edit.new_text) == after
