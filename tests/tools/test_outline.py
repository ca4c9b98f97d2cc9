from pathlib import PurePath

import pytest

from acp_server.source.outline import outline
from tests.rig import calls, says


@pytest.mark.parametrize(
    ("name", "source", "expected"),
    [
        (
            "a.py",
            "class A(B):\n  # c\n  def f(\n a) -> int:\n    def g(): 1",
            "class A(B)/ def f( a) -> int",
        ),
        (
            "a.ts",
            "interface I { f(): void }\nexport const g = (a) => {}",
            "interface I/ f(): void/g = (a) =>",
        ),
        ("a.js", "class A { m() {} }\nfunction f() {}\nlet x = 1", "class A/ m()/function f()"),
        ("a.go", "package p\ntype T struct {\n}\nfunc (t T) F() {}", "T struct/func (t T) F()"),
        ("a.rs", "struct S;\nimpl S { pub fn f() {} }", "struct S/impl S/ pub fn f()"),
        ("A.java", "class A { A() {} int f() {} int x; }", "class A/ A()/ int f()"),
        (
            "a.c",
            "struct s { int x; };\nint f(struct s a);\nint g() {}",
            "struct s/int f(struct s a)/int g()",
        ),
        ("a.cpp", "namespace n { class A { void f(); }; }", "namespace n/ class A/  void f()"),
        ("a.cs", "class A { void F() {} }", "class A/ void F()"),
        ("a.rb", "module M\n class A\n  def f\n  end\n end\nend", "module M/ class A/  def f"),
        ("a.php", "<?php class A { function f() {} }", "class A/ function f()"),
        ("a.lua", "function M.f(a)\n return a\nend", "function M.f(a)"),
        ("a.sh", "f() { :; }", "f()"),
    ],
)
def test_definitions_are_listed_as_they_nest(name, source, expected):
    symbols = outline(PurePath(name), source)
    assert "/".join(" " * symbol.depth + symbol.header for symbol in symbols) == expected


async def test_the_outline_needs_no_server(scenario):
    run = await scenario(
        files={"a.py": "x = 1\n\ndef f():\n    pass\n", "a.txt": "Text"},
        prompt="Outline",
        model=[calls("outline", path="a.py"), calls("outline", path="a.txt"), says("Done.")],
    )

    assert run.model.tool_results[0] == "3-4 def f()"
    assert "no parser" in run.model.tool_results[1]


async def test_a_file_too_large_to_parse_is_refused_with_the_limit(scenario):
    run = await scenario(
        files={"big.py": "x = 1\n" * 400_000},
        prompt="Go",
        model=[calls("outline", path="big.py"), says("I see.")],
    )

    assert "too large to outline: over 800,000" in run.model.last_tool_result
