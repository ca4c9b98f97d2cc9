from contextlib import suppress

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from acp_server.config.front_matter import Malformed, Page

seeded = settings(derandomize=True, deadline=None, max_examples=150)


def page(head):
    return Page(f"---\n{head}\n---\nBody\n")


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        ("description: Use when: tests fail", "Use when: tests fail"),
        ("description: Fix entry #12", "Fix entry #12"),
        ("description: [file] [line]", "[file] [line]"),
        ("description: yes", "yes"),
        ("description:no space", "no space"),
        ("Description : odd", "odd"),
        ('description: "a \\"b\\": c"', 'a "b": c'),
        ("description: 'it''s'", "it's"),
        ('description: "say "hi" twice"', 'say "hi" twice'),
        ('description: "Quoted" at first', '"Quoted" at first'),
        ("description: one\n  two: three", "one two: three"),
        ("description: >-\n  one\n  two\nname: x", "one two"),
        ("description: |\n  one\n  # two", "one\n# two"),
        ("  name: x\n  description: indented", "indented"),
        ("unknown: {[*\ndescription: fine\n# a comment", "fine"),
        ("description:", ""),
    ],
)
def test_prose_is_taken_as_it_was_meant(head, expected):
    assert page(head).text("description") == expected


@pytest.mark.parametrize(
    "head",
    [
        "globs: *.py, src/*.{a,b}",
        "globs: *.py,src/*.{a,b}, # why",
        'globs: "*.py, src/*.{a,b}"',
        "globs: [*.py, src/*.{a,b}]",
        "globs: ['*.py', \"src/*.{a,b}\"]",
        'globs: [\n  "*.py",\n  "src/*.{a,b}",\n]',
        "globs:\n  - *.py\n  # why\n  - 'src/*.{a,b}'",
        "globs:\n- *.py\n- src/*.{a,b}",
        "globs:\n\t- *.py\n\t- src/*.{a,b}",
    ],
)
def test_a_list_may_be_written_in_any_style(head):
    assert page(head).items("globs") == ("*.py", "src/*.{a,b}")


def test_brackets_that_belong_to_globs_are_kept():
    assert page("globs: [a-z]*.[ch]").items("globs") == ("[a-z]*.[ch]",)


def test_rules_keep_the_spaces_and_commas_in_their_parentheses():
    tools = page("allowed_tools: Read Bash(git\n  add, rm),Grep # why").items("allowed-tools", True)
    assert tools == ("Read", "Bash(git add, rm)", "Grep")


@pytest.mark.parametrize("text", ["Only text", "---\n\nA ruler\n\n---\nMore", "---\nNo end"])
def test_rulers_are_no_front_matter(text):
    assert Page(text).body == text


@pytest.mark.parametrize(
    ("read", "line", "cause"),
    [
        (lambda: Page("\n---\nname: x\nBody"), 2, "no closing"),
        (lambda: page("a: b\nflag: maybe").flag("flag"), 3, "true or false"),
        (lambda: page("a: b\n\ndeny: Bash(rm").items("deny"), 4, "unclosed bracket"),
        (lambda: page("hooks:\n  a: 1\n b: 2").value("hooks"), 4, "`hooks`"),
        (lambda: page("hooks: &a [*a, *a, *a]").value("hooks"), 2, "100 levels"),
        (lambda: page("hooks: " + "[" * 101 + "]" * 101).value("hooks"), 2, "100 levels"),
        (lambda: page("hooks: [&a x" + ", *a" * 11 + "]").value("hooks"), 2, "10 aliases"),
    ],
)
def test_what_is_broken_is_named_with_its_line(read, line, cause):
    with pytest.raises(Malformed, match=cause) as caught:
        read()
    assert caught.value.line == line


words = st.text("abcXY09*./:#'\"é-", min_size=1, max_size=12).filter(lambda word: word != "-")


@seeded
@given(st.lists(words, min_size=1, max_size=12), st.sampled_from([None, "'", '"', ">", "|"]))
def test_prose_that_a_yaml_writer_wrote_reads_back(parts, style):
    text = " ".join(parts)
    head = yaml.safe_dump({"description": text, "x": [1]}, default_style=style, width=30)
    assert page(head).text("description") == text


@seeded
@given(
    st.lists(st.from_regex(r"[a-c*!/][a-c*./]{0,6}(\{a,b\})?", fullmatch=True), max_size=6),
    st.booleans(),
)
def test_a_list_that_a_yaml_writer_wrote_reads_back(globs, flow):
    head = yaml.safe_dump(globs, default_flow_style=flow, width=20).replace("\n", "\n  ")
    assert page(f"paths:\n  {head}").items("paths") == tuple(globs)


@seeded
@given(st.lists(st.sampled_from([*"\n\n \t'\"[]{}(),#|>*&!-:", "---\n", "k:", "k: ", "x"])))
def test_any_text_gives_a_value_or_names_a_line(pieces):
    text = "---\nk:" + "".join(pieces) + "\n---\n"
    for method in (Page.text, Page.word, Page.flag, Page.items, Page.value):
        with suppress(Malformed):
            try:
                method(Page(text), "k")
            except Malformed as error:
                assert 1 <= error.line <= text.count("\n") + 1
                raise
