import pytest

from acp_server.source.matching import Ambiguous, replace_passage
from acp_server.source.patches import PatchHunk, patched

PLAIN = {"L": "\u201c", "R": "\u201d", "A": "\u2019", "_": "\u00a0"}


def curly(text):
    return text.translate(str.maketrans(PLAIN))


@pytest.mark.parametrize(
    ("text", "old", "new", "result"),
    [
        ("say LhiR now\nLxR", 'say "hi" now', 'say "bye" now', "say LbyeR now\nLxR"),
        ("itAs 5_km", "it's 5 km", "it's 6 km, 'far'", "itAs 6_km, 'far'"),
        ('f("a LbR")', 'f("a "b"")', 'g("a "b"", "c")', 'g("a LbR", "c")'),
        ('say "hi"', "say LhiR", "tell LhiR", 'tell "hi"'),
        ("  a = LxR\n  b_c", 'a = "x"\nb c', 'a = "y"\nb c\nd', "  a = LyR\n  b_c\n  d"),
        ('LaR "a"', '"a"', '"b"', 'LaR "b"'),
        ("LaR", "LaR", '"a"', '"a"'),
    ],
)
def test_an_edit_matches_across_typography_and_keeps_it(text, old, new, result):
    assert replace_passage(curly(text), curly(old), curly(new)).text == curly(result)


def test_two_passages_that_differ_only_in_typography_are_ambiguous():
    assert isinstance(replace_passage(curly('LaR L a" "aR'), '"a"', "b"), Ambiguous)


def test_a_patch_does_the_same():
    hunk = PatchHunk(old=["it's", '"a" b'], new=["it's", '"c" b'])
    assert patched(curly("itAs\nLaR_b\n"), [hunk], "f") == curly("itAs\nLcR_b\n")
