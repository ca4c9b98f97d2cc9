"""What the review, a diff and a prompt look like."""

import random
from pathlib import Path

import pytest
from rich.console import Group

from acp_server.core.review import Review, UnrunLines
from acp_server.features.review.files import describe
from acp_server.snapshots.changes import FileChange
from acp_server.snapshots.versions import Version
from acp_server.terminal.conversation import Said
from acp_server.terminal.diffs import DiffRow
from acp_server.terminal.drawing import draw
from acp_server.terminal.markup import to_lines
from acp_server.terminal.review_pages import diff_page, file_list


def shown(*rows):
    return ["".join(s.text for s in line).rstrip() for line in to_lines(Group(*rows), 76)]


def review_of(before, after, name="a.py", unrun=()):
    change = FileChange(name, Version.of_text(before), Version.of_text(after))
    return Review(files=(describe(change, f"/{name}", name),), unrun=unrun)


def test_lines_that_no_test_ran_are_marked():
    review = review_of("a\nb\n", "a\nc\nd\n", unrun=(UnrunLines("/a.py", 2, 2),))

    assert shown(*diff_page(review, 0).rows)[1:] == ["   1   a", "   2 - b", "!  2 + c", "   3 + d"]
    assert shown(file_list(review, 0, 5, 76)) == [
        "> a.py  changed  +2 -1  ! 1 line that no test ran"
    ]


@pytest.mark.parametrize("name", ["a.py", "a.md", "a.robot", "NOTES"])
def test_colours_never_change_the_text(name):
    after = "\n\n\ufeffa\tb\n\x1b[2J [red]\r x\n\x0c\nend"
    rows = shown(*diff_page(review_of(None, after, name), 0).rows)[1:]

    assert [row[7:] for row in rows[3:]] == [r"\x1b[2J [red]\r x", r"\x0c", "end  (no newline)"]


def test_a_diff_shows_each_changed_line_once_and_in_order():
    chance = random.Random(1)
    for _ in range(200):
        old, new = ([f"{chance.randrange(4)}\n" for _ in range(chance.randrange(20))] for _ in "ab")
        review = review_of("".join(old), "".join(new))
        rows = [each.row for each in diff_page(review, 0).rows if isinstance(each, DiffRow)]
        kept = [row.number for row in rows if row.sign != "-"]
        signs = [row.sign for row in rows]

        assert kept == sorted(set(kept))
        assert (signs.count("+"), signs.count("-")) == (
            review.files[0].added,
            review.files[0].removed,
        )


@pytest.mark.parametrize(
    ("text", "fold"),
    [
        ("a\n" * 10, None),
        ("a\n" * 19 + "z", "12 more lines"),
        ("a" * 2000, "1,200 more characters"),
    ],
)
def test_a_long_prompt_is_folded(text, fold):
    lines = shown(draw(Said("user", text), Path(), unfolded=False, undoable=False))

    assert [line for line in lines if "▸" in line] == ([f"  ▸ {fold}"] if fold else [])
