import random

import pytest

from acp_server.source.syntax_errors import added_error
from tests.source.test_syntax import SAMPLES

BROKEN = [
    ("a.py", "x = 1\n# The limit\n", "x = 1\n// The limit\n", 2),
    ("a.py", "y = 2\nx = 1  # seconds\n", "y = 2\nx = 1  // seconds\n", 2),
    ("a.py", "def f():\n    return 1\n", "def f():\nreturn 1\n", 2),
    ("a.py", "def f():\n    x = 1\n    return x\n", "def f():\n    x = 1\nreturn x\n", 3),
    ("a.py", None, "print 'hello'\n", 1),
    ("a.py", None, "x = 1\ny = f'{x'\n", 2),
    ("a.py", "type A = int\nx = 1\n", "type A = int\nx = 1\n$ The limit\n", 3),
    ("a.py", "def f(:\n    pass\n\n\nx = 1\n", "def f(:\n    pass\n\n\nx = 1 $\n", 5),
    ("a.js", "let a = 1;\n// Note\n", "let a = 1;\n# Note\n", 2),
    ("a.c", "#define A 1\nint a = A;\n", "#define A 1\nint a = (A;\n", 2),
    ("a.c", None, "int f() {\n  int a = 1\n  return a;\n}\n", 2),
    ("a.c", None, '#include "a.h"\nint f() {\n  g("x")\n}\n', 3),
    ("a.c", None, "int f() {\n  return 1;\n", None),
    ("a.c", None, "int a;\nint b = ;\n", 2),
    ("a.cpp", None, 'int a;\nauto b = "x;\n', 2),
    ("a.ts", None, 'export type * from "a";\nconst b = ;\n', 2),
    ("a.go", "package a\n", "package a\n\nfunc f() { g(1 }\n", 3),
    ("a.json", '{"a": 1}', '{\n"a": 1,\n}', None),
    ("a.json", '{"a": 1}', '{\n// Note\n"a": 1}', 2),
    ("tsconfig.json", '{"a": 1} // Note', '{\n/* Note\n*/ "a": 1 "b": 2}', 3),
    ("a.jsonl", "1\n", "1\n{\n", 2),
    ("a.toml", "a = 1\n", "a = 1\nb = yes\n", 2),
    ("a.yaml", "a: 1\n", "a: 1\n  b: 2\n", 2),
    ("ci.yml", "a: ${{ b }}\n", "a: ${{ b }}\n  c: 2\n", 2),
    ("pom.xml", "<a/>", "<a>\n<b></a>", 2),
]
SOUND = [
    ("a.py", "x = a / b\n", "x = a // b\n"),
    ("a.py", "x = 'a#b'\n", "x = 'a//b'\n"),
    ("a.py", "x = 1\n", "x = '\\d' is 1\n"),
    ("a.py", "x = 1\n", "def f[T](x: T): ...\n"),
    ("a.py", "x = 1\n", 'x = f"{d["k"]}"\n'),
    ("a.py", "def f(:\n    pass\nx = 1\n", "import os\ndef f(:\n    pass\nx = 2\n"),
    ("a.py", "def f(:\n    pass\ndef g(:\n    pass\n", "def f():\n    pass\ndef g(:\n    pass\n"),
    ("a.py", "x = 1\n", ""),
    ("a.py", None, "\ufeffx = 1\r\n"),
    ("a.c", "API(x) int f() BODY\nint a = 1;\n", "API(x) int f() BODY\nint a = 2;\nint b;\n"),
    ("a.h", None, '#ifdef __cplusplus\nextern "C" {\n#endif\nAPI(x) int f() BODY\n'),
    ("tsconfig.json", '{"a": 1}', '{\n// Note\n"a": "http://b", /* c */\n}'),
    ("/p/.vscode/settings.json", None, '{"a": [1,], } // Note'),
    ("a.json", '{"a": 1} // Note', '{"a": 2} // Note\n// More'),
    ("a.json", '{"a": [1,]}', '{"a": [1,], "b": [2,]}'),
    ("a.json", None, "[" * 100_000),
    ("a.yaml", "a: 1\n", "a: !Ref b\n---\nc: 2\n"),
    ("a.yaml", None, "{{- if .Values.a }}\na: 1\n{{- end }}\n"),
    ("a.md", "a", "((("),
]
UNKNOWN_TO_THE_GRAMMAR = {
    "a.ts": [
        'export type * as n from "a";',
        'export { a } from "a" with { type: "json" };',
        'import defer * as a from "a";',
        "interface A<in out T, in U> {}",
        'const a = f<typeof import("a")>();',
        'type A = import("a").B<string>[];',
        "class A { static accessor #x = 1 }",
        "interface A {\n  <T>(a: T): T\n  <U>(a: U): U\n}",
        "type A = {\n  a: 1\n  in: 2\n}",
        "for (using a of b) {}",
    ],
    "a.tsx": ['const a = <a href="x?a=1&b=2">A & B</a>;'],
    "a.c": [
        "int f() {\n  char *s = va_arg(ap, char *);\n}",
        "int f() {\n  list_for_each(p, h)\n    g('(');\n}",
        "static inline UNUSED int f(void) {} // It's fine :)",
        "int f() { switch (a) { case 1 ... 3: break; } }",
        "_Atomic(int) a;",
        "int f() {\n  Py_BEGIN_ALLOW_THREADS\n  g();\n  Py_END_ALLOW_THREADS\n  return 1;\n}",
    ],
    "a.cpp": ["class API A : public B { Q_OBJECT\npublic: int a; };", "void f(A a = {});"],
    "a.rs": ['unsafe extern "C" { pub safe fn f(); }'],
    "a.go": ["package a\nvar p = new(1 + 2)"],
    "A.java": ["import module java.base;"],
    "a.sh": ["exec 3<>f", "echo $((10#$a))"],
}
SOUND += [(p, None, f"{text}\n") for p, texts in UNKNOWN_TO_THE_GRAMMAR.items() for text in texts]


@pytest.mark.parametrize(("path", "before", "after", "line"), BROKEN)
def test_an_added_error_is_found(path, before, after, line):
    problem = added_error(path, before, after)
    assert problem
    assert line in (None, problem.line)


@pytest.mark.parametrize(("path", "before", "after"), SOUND, ids=lambda text: str(text)[:30])
def test_nothing_else_is(path, before, after):
    assert added_error(path, before, after) is None


@pytest.mark.parametrize("path", [*SAMPLES, "a.toml", "a.xml", "a.jsonc", "a.jsonl"])
def test_any_text_can_be_checked_and_no_edit_is_no_damage(path):
    rng = random.Random(path)
    for _ in range(60):
        text = list(SAMPLES.get(path, '<a b="1">{"c": [2]}</a>'))
        for _ in range(rng.randint(1, 4)):
            text.insert(rng.randrange(len(text)), rng.choice("{}\"'\\\n\t\0é\ud800#/<"))
        text = "".join(text)
        assert added_error(path, text, text) is None
        problem = added_error(path, None, text)
        assert problem is None or problem.line >= 1
