import difflib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acp_server.core.errors import ToolError
from acp_server.source.patches import parse_patch, patched

TWINS = "def a():\n    return 1\n\ndef b():\n    return 1\n"


def apply(text, body):
    [file] = parse_patch(f"*** Begin Patch\n*** Update File: f\n{body}\n*** End Patch")
    return patched(text, file.hunks, "f")


@pytest.mark.parametrize(
    ("text", "body", "expected"),
    [
        ("a\nb\nc\n", " a\n-b\n+B", "a\nB\nc\n"),
        ("a\nb", "@@\n-b\n+B", "a\nB"),
        ("a\n\nb\n", "@@ -1,3 +1,3 @@\n a\n\n-b\n+B\n", "a\n\nB\n"),
        ("a\n", "@@\n+b", "a\nb\n"),
        ("", "@@\n+b", "b\n"),
        ("a\n", "@@\n-a", ""),
        ("a\nb\n", "@@ a\n+new", "a\nnew\nb\n"),
        ("x\ny\nx\n", "@@\n-x\n+z\n*** End of File", "x\ny\nz\n"),
        ("x\ny\nx\n", "@@\n-x\n+1\n@@\n-x\n+2", "1\ny\n2\n"),
        (TWINS, "@@ def b\n-    return 1\n+    return 2", TWINS[:-2] + "2\n"),
        (TWINS, "@@ def b():\n def b():\n-    return 1\n+    return 2", TWINS[:-2] + "2\n"),
        ("if a:\n\tb\n", "@@\n if a:\n-    b\n+    c\n+    d", "if a:\n\tc\n\td\n"),
        ("*** End Patch\n", "@@\n *** End Patch\n+b", "*** End Patch\nb\n"),
    ],
)
def test_a_hunk_goes_where_it_belongs(text, body, expected):
    assert apply(text, body) == expected


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        ("@@\n-    return 1\n+    return 2", "ambiguous", "line 2 and at line 5"),
        ("@@ def c():\n-    return 1\n+    return 2", "ambiguous", "line 2 and at line 5"),
        ("@@\n def b():\n-    return 7", "no_match", "def b():\n    return 1"),
        ("@@ def c():\n+    pass", "no_match", "fits nowhere"),
        ("@@\n-def b():\n@@\n-def a():", "no_match", "below the hunk before it"),
        ("@@\ndef a():", "bad_arguments", "Line 4 must start with"),
    ],
)
def test_a_hunk_is_never_guessed_at(body, kind, words):
    with pytest.raises(ToolError) as raised:
        apply(TWINS, body)

    assert (raised.value.kind, words in str(raised.value)) == (kind, True)


def test_a_patch_without_its_end_is_refused():
    with pytest.raises(ToolError, match="End Patch` is missing"):
        parse_patch("*** Begin Patch\n*** Add File: a\n+half")


LINES = st.lists(st.sampled_from(["a", "b", "", "  a", "@@", "+", "*** x"]), min_size=1)


@settings(derandomize=True, deadline=None)
@given(LINES, LINES)
def test_a_diff_with_all_its_context_gives_the_new_text(old, new):
    body = [line[0] + line[2:] for line in difflib.ndiff(old, new) if line[0] != "?"]

    assert apply("\n".join(old) + "\n", "\n".join(["@@", *body])) == "\n".join(new) + "\n"


PIECES = ["*** Begin Patch", "*** End Patch", "*** Update File: f", "*** Add File: g", "@@", "@@ a"]
PIECES += ["*** Move to: h", "*** Delete File: f", "*** End of File", "", " ", " a", "-a", "+b"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES)), st.sampled_from(["", "a\n", " a\n\na"]))
def test_any_patch_is_refused_clearly_or_keeps_the_lines_that_it_does_not_name(pieces, text):
    try:
        files = parse_patch("\n".join([PIECES[0], PIECES[2], *pieces, PIECES[1]]))
        result = patched(f"kept\n{text}", files[0].hunks, "f")
    except ToolError as error:
        assert "othing" in str(error)  # It says that nothing changed.
    else:
        assert result.count("kept") == 1
