import difflib
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from acp_server.core import diffs
from acp_server.source.merge import hunks, merge, patched

lines = st.lists(st.sampled_from("abcdefgh"), max_size=40)


@given(lines, lines, st.sampled_from([4, 50, 10_000]))
def test_a_diff_is_correct_however_the_texts_are_cut(old, new, table):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(diffs, "LARGEST_TABLE", table)
        assert patched(old, hunks(old, new)) == new


@pytest.mark.parametrize("places", [(), (0,), (29,), (3, 10), (3, 11), (0, 1, 2, 20)])
@pytest.mark.parametrize("added", [[], ["x\n"], ["x\n", "y\n"]])
def test_the_unified_format_is_the_usual_one(places, added):
    old = [f"{n}\n" for n in range(30)]
    new = [line for n, kept in enumerate(old) for line in (added if n in places else [kept])]

    assert diffs.unified(old, new, "a", "b") == "".join(difflib.unified_diff(old, new, "a", "b"))


def test_a_new_file_starts_at_line_zero():
    shown = diffs.unified([], ["x"], "a", "b").splitlines()[2:]

    assert shown == ["@@ -0,0 +1 @@", "+x", "\\ No newline at end of file"]


def test_long_texts_merge_past_a_large_insertion():
    rng = random.Random(1)
    base = [rng.choice(["", "}", f"line {n}"]) for n in range(30_000)]
    ours = [f"{line}!" if line.endswith("00") else line for line in base]
    block = [rng.choice(["", "}", f"new {n}"]) for n in range(20_000)]
    at = base.index(next(line for line in base[9050:] if line.startswith("line")))

    def grown(text):
        return "\n".join(["top", *text[:at], *block, "end", *text[at:], "bottom"])

    assert merge("\n".join(base), "\n".join(ours), grown(base)) == grown(ours)
