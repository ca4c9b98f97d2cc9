"""Which lines of a change have to run. In the samples, `+` marks a new line and `-` an old one."""

import pytest

from acp_server.snapshots.changes import FileChange
from acp_server.snapshots.versions import Version
from acp_server.verify.edits import FileEdit
from acp_server.verify.evidence.coverage.exclusions import Exclusions
from acp_server.verify.evidence.coverage.statements import changed_statements
from acp_server.verify.plan import Subject, plan_checks


def change(name, diff):
    lines = diff.split("\n")
    sides = ("\n".join(n[1:] for n in lines if n[0] != other) + "\n" for other in "+-")
    return FileChange(name, *(Version(text.encode()) for text in sides))


@pytest.mark.parametrize(
    ("name", "diff", "expected"),  # For each statement: its changed lines, and where it is seen.
    [
        ("a.py", " def f():\n-  return 1\n+  return 2", [((2,), 2)]),
        ("a.py", " def f():\n   return g(\n-    1,\n+    2,\n   )", [((3,), 2)]),
        ("a.py", "-def f(a=1):\n+def f(a=2):\n   'Doc.'\n   return a", [((1,), 3)]),
        ("a.py", "+@cache\n def f():\n   return 1", [((1,), 3)]),
        ("a.py", " try: f()\n-except A:\n+except B:\n   pass", [((2,), 3)]),
        ("a.py", " if a: f()\n-elif b:\n+elif c:\n   g()", [((2,), 2)]),
        ("a.py", " class A:\n   a = 1\n+  b = 2", [((3,), 1)]),
        ("a.py", " def f():\n   a()\n-  b()\n   c()", [((), 3)]),
        ("a.py", " def f():\n   if a:\n     g(\n-      1,\n     )\n   c()", [((), 3)]),
        ("a.py", " def f():\n+  b()\n   a()\n   c()\n-  b()", [((2,), 2), ((), 4)]),
        ("a.py", " def f():\n-  return a * (b + c)\n+  return a * b + c", [((2,), 2)]),
        ("a.py", " def f():\n-  return g\n+  return g()", [((2,), 2)]),
        ("a.py", " def f():\n   for a in b:\n     c()\n-    return\n+  return", [((4,), 4)]),
        ("a.py", " def f(): return 1\n-def g():\n-  return 2", []),
        ("a.py", "-def f(a):\n+def f(a: int) -> int:\n-  return a\n+  return a  # Why.", []),
        ("a.py", " def f():\n+  'Doc.'\n+  global a\n+  b: int\n   return 1", []),
        ("a.py", " def f():\n-  g('a', 1)\n+  g(\n+    \"a\",\n+    1,\n+  )", []),
        ("a.py", " class A:\n+  def f(self):\n+    raise NotImplementedError", []),
        ("a.py", " def f():\n-  return a\n+  return (a\n+    if b else (\n+    c))", [((2, 3), 2), ((2,), 2), ((4,), 4)]),  # noqa: E501
        ("a.py", " def f():\n-  return a if b else c\n+  return a if d else c", [((2,), 2)]),
        ("a.py", " def f():\n+  g(f'{a if b else c}')\n   h()", [((2,), 2)]),
        ("a.py", " f = (lambda:\n-  1)\n+  2)", [((2,), 2)]),
        ("a.js", " function f() {\n   g(a\n     ? b\n-    : c);\n+    : d);\n }", [((4,), 4)]),
        ("a.js", "-const f = () =>\n-  1;\n+const f = () =>\n+  2;", [((2,), 2)]),
        ("a.js", " function f(a) {\n   if (a)\n-    g();\n+    h();\n }", [((3,), 3)]),
        ("a.js", " switch (a) {\n+case 1:\n case 2:\n+  f();\n }", [((4,), 4)]),
        ("a.js", " if (a) {\n   f();\n+} else {\n+  g();\n }", [((3,), 1), ((4,), 4)]),
        ("a.ts", "+import { A } from 'a';\n+export interface B { a: A }\n+type C = B;", []),
        ("a.ts", "-function f(a) {\n+function f<T>(a: T): T {\n   return a;\n }", []),
        ("a.go", " package a\n+var b = 1\n func F() int {\n+\tg()\n \treturn 1\n }", [((4,), 4)]),
        ("a.go", " package a\n func F() {\n switch a {\n+case 1:\n+g()\n }\n }", [((4,), 5), ((5,), 5)]),  # noqa: E501
        ("a.rb", " def f\n   g\n+rescue A\n+  h\n end", [((3,), 4), ((4,), 4)]),
        ("a.c", "+#include <a.h>\n int f() {\n+  g();\n   return 1;\n }", [((3,), 3)]),
    ],
)  # fmt: skip
def test_changed_statements(name, diff, expected):
    found = changed_statements(FileEdit(change(name, diff)))
    assert [(each.lines, each.point.line) for each in found] == expected


GUARDED = " def f(a):\n   if a:  {}\n+    g()\n   else:\n+    h()"
ADDS_PRAGMA = " def f():\n+  g()  # pragma: no cover\n   h()"
ALSO = "[tool.coverage.report]\nexclude_also = ['if a:']"


@pytest.mark.parametrize(
    ("name", "diff", "files", "lines"),
    [
        ("a.py", GUARDED.format(""), {}, [3, 5]),
        ("a.py", GUARDED.format("# pragma: no cover"), {}, [5]),
        ("a.py", GUARDED.format(""), {"pyproject.toml": ALSO}, [5]),
        ("a.py", GUARDED.format(""), {".coveragerc": "[report]\nexclude_lines =\n  def f"}, []),
        ("a.py", GUARDED.format(""), {"setup.cfg": "[coverage:run]\nomit = b.py, a.*"}, None),
        ("a.py", GUARDED.format(""), {"pyproject.toml": "[tool"}, [3, 5]),
        ("a.py", " if TYPE_CHECKING:\n+  import b", {}, []),
        ("a.py", ADDS_PRAGMA, {}, [2]),
        ("a.py", ADDS_PRAGMA, {"b.py": "b()  # pragma: no cover"}, []),
        ("a.js", " /* istanbul ignore next */\n if (a) {\n+  f();\n }\n+g();", {}, [5]),
        ("a.js", " /* c8 ignore start */\n+f();\n /* c8 ignore stop */\n+g();", {}, [4]),
        ("a.js", "+f();", {".nycrc": '{"exclude": ["**/a.js"]}'}, None),
        ("setup.py", "+setup()", {}, None),
    ],
)
def test_what_the_project_leaves_out(tmp_path, name, diff, files, lines):
    edit = FileEdit(changed := change(name, diff))
    for file, text in (files | {name: edit.new.text}).items():
        (tmp_path / file).write_text(text)
    plan = plan_checks(tmp_path, [name, *files], Subject([changed]), "true", (name,))
    exclusions = Exclusions(tmp_path, plan)

    found = changed_statements(edit, exclusions.lines(edit))
    assert (None if exclusions.omits(edit) else [each.lines[0] for each in found]) == lines
