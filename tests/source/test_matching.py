import pytest

from acp_server.source.matching import Ambiguous, Missing, Passage, replace_passage

SPACES = "def f(x):\n    if x:\n        return 1\n    return 2\n"
TABS = SPACES.replace("    ", "\t")
TWOS = SPACES.replace("    ", "  ")
DEEPER = "def f(x):\n    if x:\n        for y in x:\n            go(y)\n    return 2\n"


@pytest.mark.parametrize("file_unit", ["    ", "  ", "\t"])
@pytest.mark.parametrize("model_unit", ["    ", "  ", "\t"])
@pytest.mark.parametrize("depth", [0, 1, 2])
@pytest.mark.parametrize("end", ["", "\n"])
def test_any_indentation_is_applied_in_the_files_own(file_unit, model_unit, depth, end):
    def written(*lines):
        return "\n".join(model_unit * (depth + level) + line for level, line in lines) + end

    old = written((0, "if x:"), (1, "return 1"))
    new = written((0, "if x:"), (1, "for y in x:"), (2, "go(y)"))

    text = SPACES.replace("    ", file_unit)

    # An exact match is taken at its word.
    expected = text.replace(old, new) if old in text else DEEPER.replace("    ", file_unit)
    assert replace_passage(text, old, new).text == expected


@pytest.mark.parametrize(
    ("text", "old", "new", "edited"),
    [
        pytest.param("a = b + c\n", "b +", "b -", "a = b - c\n", id="part of a line"),
        pytest.param("x = 1\n", "1", r"\1 $& \g<0>", "x = \\1 $& \\g<0>\n", id="no templates"),
        pytest.param("a  \nb\n", "a\nb", "a\nc", "a  \nc\n", id="trailing spaces stay"),
        pytest.param("a\n \nb\n", "a\n\nb", "a\n\nc", "a\n \nc\n", id="a blank line's spaces"),
        pytest.param("x\t= 1\n", "x   = 1", "x = 2", "x = 2\n", id="spaces for an inner tab"),
        pytest.param("a\n\tb\nc\n", "    b\n", "", "a\nc\n", id="deletion"),
        pytest.param("a\nb", "b\n", "c\n", "a\nc", id="no final newline"),
        pytest.param("a\nb\n", "1|a\n2|b", "1|a\n2|c", "a\nc\n", id="copied line numbers"),
        pytest.param("a\n b\n", "2| b", " c", "a\n c\n", id="line numbers in old_text alone"),
        pytest.param(
            TABS,
            "    return 2",
            "    if y:\n        return 2",
            TABS.replace("return 2", "if y:\n\t\treturn 2"),
            id="one line, spaces for tabs",
        ),
        pytest.param(
            SPACES,
            "return 1",
            "y = 1\nreturn y",
            SPACES.replace("return 1", "y = 1\n        return y"),
            id="exact by luck, without indentation",
        ),
        pytest.param(
            SPACES,
            "return 2",
            "if y:\n    return 2",
            SPACES.replace("return 2", "if y:\n        return 2"),
            id="exact by luck, opening a block",
        ),
        pytest.param(
            SPACES,
            "return 1",
            "y = 1\n        return y",
            SPACES.replace("return 1", "y = 1\n        return y"),
            id="exact, and indented by a model that knows",
        ),
        pytest.param(
            SPACES,
            "    return 2",
            "    return 2\n\n\ndef g():\n    pass",
            SPACES + "\n\ndef g():\n    pass\n",
            id="a new function below",
        ),
        pytest.param(
            TWOS,
            "if x:\nreturn 1",
            "if x:\nreturn 3",
            TWOS.replace("1", "3"),
            id="all indentation lost",
        ),
        pytest.param(
            "\tif x:\n\t\tgo()\n",
            "    if x:\n        go()",
            "    go()",
            "\tgo()\n",
            id="a block taken away",
        ),
        pytest.param(
            "if x:\n    a()\n    b()\n",
            "if x:\n    a()\n    b()",
            "if x:\n    a()\nb()",
            "if x:\n    a()\nb()\n",
            id="an edit of indentation itself",
        ),
        pytest.param(
            "def f():\n\tx = g(1)\n\treturn x\n",
            "g(1)\n    return",
            "g(2)\n    yield",
            "def f():\n\tx = g(2)\n\tyield x\n",
            id="starting and ending within lines",
        ),
        pytest.param(
            "all:\n\tcc a.c\n",
            "all:\n    cc a.c",
            "all:\n    cc a.c\n    strip a.out",
            "all:\n\tcc a.c\n\tstrip a.out\n",
            id="a makefile",
        ),
    ],
)
def test_replacement(text, old, new, edited):
    assert replace_passage(text, old, new).text == edited


@pytest.mark.parametrize(
    ("text", "old", "lines"),
    [
        ("x = 1\ny\nx = 1\n", "x = 1", [0, 2]),
        ("a\na\na\n", "a\na", [0, 1]),
        ("\tx\n\ty\n\n\t\tx\n\t\ty\n", "  x\n  y", [0, 3]),
    ],
)
def test_two_occurrences_are_never_chosen_between(text, old, lines):
    outcome = replace_passage(text, old, "new")

    assert isinstance(outcome, Ambiguous)
    assert [passage.start for passage in outcome.passages] == lines


def test_replacing_everywhere_indents_each_place_in_its_own_way():
    outcome = replace_passage("\tx\n\ty\n\t\tx\n\t\ty\n", " x\n y", " z", everywhere=True)

    assert (outcome.text, outcome.count) == ("\tz\n\t\tz\n", 2)


@pytest.mark.parametrize(
    ("text", "old", "nearest"),
    [
        (SPACES, "if x:\n    return 7", Passage(1, 3)),
        (SPACES, "def f(y):", Passage(0, 1)),
        ('a\nprint("a  b")\n', 'print("a b")', Passage(1, 2)),
        ("a\nsay('hi')\n", 'say("hi")', Passage(1, 2)),
        ("a\n\nb\n", "a\nb", Passage(0, 2)),
        (SPACES, "import zlib", None),
        (SPACES, "\t", None),
    ],
)
def test_a_difference_in_substance_is_refused_with_the_closest_passage(text, old, nearest):
    assert replace_passage(text, old, "new") == Missing(nearest)
