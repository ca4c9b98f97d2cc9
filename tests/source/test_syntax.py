import pytest

from acp_server.source.syntax import parse, parse_file, text_of, walk

SAMPLES = {
    "a.sh": "f() { echo 1; }\n",
    "a.c": "int f(void) { return 1; }\n",
    "a.cs": "class A { int F() { return 1; } }\n",
    "a.cpp": "template <class T> T f() { return T(); }\n",
    "a.go": "package a\n\nfunc f() int { return 1 }\n",
    "A.java": "class A { int f() { return 1; } }\n",
    "a.jsx": "function f() { return <b>1</b>; }\n",
    "a.json": '{"a": [1]}\n',
    "a.lua": "local t = { 1 }\n",
    "a.php": "<?php function f() { return 1; }\n",
    "a.py": "def f():\n    return {1: 2}\n",
    "a.rb": "def f\n  { a: 1 }\nend\n",
    "a.rs": "fn f() -> i32 { 1 }\n",
    "a.tsx": "function f(a: number) { return <b>{a}</b>; }\n",
    "a.ts": "function f(a: unknown) { return <number>a; }\n",
    "a.yml": "a: {b: 1}\n",
}


@pytest.mark.parametrize(("name", "text"), SAMPLES.items())
def test_each_grammar_loads_and_sees_an_open_brace(name, text):
    assert not parse_file(name, text).root_node.has_error
    assert parse_file(name, text.replace("}", "")).root_node.has_error


def test_a_file_of_another_kind_has_no_tree():
    assert parse_file("notes.txt", "words") is None


def test_walking_follows_the_source_at_any_depth():
    root = parse("python", "é = " + "(" * 3000 + "b" + ")" * 3000).root_node
    assert [text_of(node) for node in walk(root) if node.type == "identifier"] == ["é", "b"]
