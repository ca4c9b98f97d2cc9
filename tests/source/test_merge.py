import pytest

from acp_server.source.merge import merge


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "merged"),
    [
        pytest.param("a b c ", "A b c ", "a b C ", "A b C ", id="apart"),
        pytest.param("a b ", "A b ", "a B ", "A B ", id="neighbours"),
        pytest.param("a b ", "a B ", "a new b ", "a new B ", id="insertion above an edit"),
        pytest.param("a b c ", "A b c ", "A b C ", "A b C ", id="a shared change counts once"),
        pytest.param("a b c ", "b c ", "a b c d ", "b c d ", id="deletion"),
        pytest.param("a b", "A b", "a b c", "A b c", id="no final newline"),
        pytest.param("a b ", "a X ", "a Y ", None, id="the same line"),
        pytest.param("a b c ", "a c ", "a B c ", None, id="an edit in deleted lines"),
        pytest.param("a ", "a x ", "a y ", None, id="two insertions at one place"),
        pytest.param("a b c ", "a x b c ", "a x B c ", "a x B c ", id="saved, then typed on"),
        pytest.param("a b c ", "A B c ", "a B C ", "A B C ", id="overlapping in agreement"),
        pytest.param("a b c ", "a x b c ", "a y x B c ", None, id="a line that would be doubled"),
    ],
)
def test_merge(base, ours, theirs, merged):
    base, ours, theirs = (text.replace(" ", "\n") for text in (base, ours, theirs))
    expected = merged and merged.replace(" ", "\n")

    assert merge(base, ours, theirs) == merge(base, theirs, ours) == expected
