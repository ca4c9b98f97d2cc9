import pytest

from acp_server.core.text import fenced
from acp_server.source.functions import functions_in, holding
from acp_server.source.splicing import (
    NO_CODE,
    UNCHANGED,
    UNPARSED,
    finished_blocks,
    with_function,
    with_line,
)

PYTHON = '''\
import os  # naïve


class Box:
    @cached
    def size(self, unit='cm'):
        """How large it is.

        In the unit given.
        """
        # Both sides count.
        note = """a
  b"""
        return self.width - self.height  # Why.

    def other(self):
        return 1
'''
GOOD = 'def size(self, unit="cm"):\n    note = """a\n  b"""\n    return self.width + self.height'
FIXED = PYTHON.replace("- self.height  # Why.", "+ self.height")


def spliced(path, source, reply):
    result = with_function(source, functions_in(path, source)[0], reply)
    return getattr(result, "source", result)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (fenced(GOOD, "python"), FIXED),
        (GOOD, FIXED),
        (f"Here:\n```\nimport sys\n{GOOD}\n\ndef other(self):\n    return 2\nprint(1)\n```", FIXED),
        (f"{fenced(GOOD.replace('+', '-'))}\nshould be\n{fenced(GOOD)}", FIXED),
        (fenced(GOOD.replace(":\n", ':\n    """New words."""\n    # Mine.\n', 1)), FIXED),
        (fenced(GOOD.replace("    ", "\t")), FIXED),
        (fenced(GOOD.replace("+", "-") + "  # Fixed!"), UNCHANGED),
        (fenced(GOOD.replace("    return", "      return")), UNPARSED),
        (fenced(GOOD.replace("size", "area")), NO_CODE),
        ("The sign is wrong.", NO_CODE),
        ("", NO_CODE),
    ],
)
def test_only_the_changed_code_of_the_one_function_is_taken(reply, expected):
    assert spliced("box.py", PYTHON, reply) == expected


def test_lines_are_added_and_removed_with_the_files_own_indentation():
    source = "class A:\n\tdef f(self, x):\n\t\tlog(x)\n\n\t\treturn x\n"
    reply = "def f(self, x):\n    if x:\n        x += 1\n    return x"

    after = "class A:\n\tdef f(self, x):\n\t\tif x:\n\t\t\tx += 1\n\n\t\treturn x\n"
    assert spliced("a.py", source, reply) == after


@pytest.mark.parametrize(
    ("path", "source", "function"),
    [
        ("a.js", "export function f(a) {\n  return a - 1;\n}\n", "export function f(a) {\n  %s\n}"),
        (
            "a.js",
            "export const f = (a) => {\n  return a - 1;\n};\n",
            "const f = (a) => {\n  %s\n};",
        ),
        ("a.js", "class A {\n  f(a) {\n    return a - 1;\n  }\n}\n", "f(a) {\n    %s\n}"),
        ("a.js", "x = {\n  f: (a) => {\n    return a - 1;\n  },\n};\n", "f: (a) => {\n  %s\n}"),
        (
            "a.js",
            "exports.f = function (a) {\n  return a - 1;\n};\n",
            "exports.f = function (a) {\n  %s\n}",
        ),
        ("a.ts", "function f(a: N): N {\n  return a - 1;\n}\n", "function f(a: N): N {\n  %s\n}"),
    ],
)
def test_javascript_and_typescript(path, source, function):
    assert spliced(path, source, fenced(function % "return a + 1;")) == source.replace("-", "+")
    assert spliced(path, source, fenced(function % "return a - 1")) == UNCHANGED


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("`return self.width + self.height`", FIXED),
        ("```python\n  return self.width + self.height\n```", FIXED),
        (fenced(GOOD), FIXED),
        ("`return self.width-self.height`", UNCHANGED),
        ("I think that it is right.", UNPARSED),
        (" ", NO_CODE),
    ],
)
def test_one_line(reply, expected):
    function = holding(functions_in("box.py", PYTHON), 14)
    result = with_line(PYTHON, function, function.lines[-1], reply)

    assert getattr(result, "source", result) == expected


def test_a_line_cannot_break_out_of_its_function():
    source = "function f() {\n  return 1;\n}\n"
    (function,) = functions_in("a.js", source)

    assert with_line(source, function, function.lines[1], "} wipe(); function g() {") == UNPARSED


def test_an_unfinished_block_is_not_used():
    assert finished_blocks("```py\na\n```\nOr:\n```py\nb") == "```py\na\n```"
    assert finished_blocks("```py\ndef f():\n    a = 1\n") == ""
    assert finished_blocks("`a + b`\nBecause") == "`a + b`"


def test_functions_inside_a_long_one_stand_by_themselves():
    inner = "def outer():\n    def inner():\n        pass\n"

    assert [f.name for f in functions_in("a.py", inner)] == ["outer"]
    assert holding(functions_in("a.py", inner + "    x = 1\n" * 60), 3).name == "inner"
