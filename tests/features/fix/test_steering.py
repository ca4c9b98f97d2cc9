"""`fix` with a server that lets us begin each reply."""

import pytest

from acp_server.features.fix import prompts
from acp_server.features.fix.ranking import Suspect
from acp_server.features.fix.steering import plan, quoted_line
from acp_server.source.functions import functions_in
from acp_server.source.splicing import with_lines_before
from tests.rig import says

LLAMA = {
    "/v1/models": {"data": [{"id": "scripted"}]},
    "/props": {"default_generation_settings": {"n_ctx": 8192}, "total_slots": 1},
}
SOURCE = "def first(text):\n\t# A long story.\n\treturn text[0]\n"
TESTS = (
    "from a import first\n\n\ndef test_first():\n    assert [first(''), first('ab')] == ['', 'a']\n"
)


async def test_the_models_own_cause_begins_each_sample(cli, project):
    project.model.routes |= LLAMA
    replies = [
        " the text may be empty.",
        "text[0]",
        " return text[1]",
        " not text:\n    return text",
    ]
    files, script = {"a.py": SOURCE, "test_a.py": TESTS}, {"fix": list(map(says, replies))}
    done = await cli("fix", files=files, model=script, mode="full")

    fixed = SOURCE.replace("\treturn", "\tif not text:\n\t\treturn text\n\treturn")
    assert (done.code, done.files["a.py"]) == (0, fixed), done.text
    *_, replaced, inserted = project.model.requests_for("fix")
    assert replaced.messages[-1][1].endswith("- return text[0]\n+")
    assert inserted.messages[-1][1].startswith("The test fails because the text may be empty. Add")
    assert "long story" not in inserted.text


def suspect_in(name, source):
    (function,) = functions_in(name, source)
    return Suspect(function, 1, function.lines[1:])


PYTHON = (
    "def f(\n    a,\n):\n    if a:\n        g(\n            a,\n        )\n    else:\n        h()\n"
)
SCRIPT = "function f(a) {\n  if (a) {\n    g(a);\n  }\n}\n"


@pytest.mark.parametrize(
    ("name", "source", "said", "expected"),
    [
        (
            "a.py",
            PYTHON,
            "g(a,)",
            [("insert", 5), ("rewrite", None), ("replace", 4), ("replace", 8)],
        ),
        ("a.py", PYTHON, "else:", [("replace", 8), ("rewrite", None), ("replace", 4)]),
        ("a.py", PYTHON, "assert f()", [("replace", 4), ("insert", 4), ("rewrite", None)]),
        (
            "a.js",
            SCRIPT,
            "g(a)",
            [("replace", 3), ("insert", 3), ("rewrite", None), ("replace", 2)],
        ),
        ("a.py", "def f(a): return a\n", "return a", [("rewrite", None)]),
    ],
)
def test_only_what_can_parse_is_asked_for(name, source, said, expected):
    suspect = suspect_in(name, source)
    forms = plan(suspect, quoted_line(suspect.function, said), 0)

    assert [(form, line and line.number) for form, line in forms] == expected


def test_a_rewrite_is_begun_with_the_header():
    function = suspect_in("a.py", PYTHON).function
    request = prompts.for_form(prompts.FailureShown("", ""), function, "Because", "rewrite", None)

    assert request.start.endswith("```python\ndef f(\n    a,\n):\n")


def test_a_check_takes_the_files_indentation():
    function = suspect_in("a.js", SCRIPT).function
    sample = with_lines_before(SCRIPT, function, function.lines[2], "if (b) {\n    return;\n}\n")

    assert "    if (b) {\n      return;\n    }\n    g(a);" in sample.source


def test_a_callbacks_statements_count_and_a_calls_arguments_do_not():
    source = "function f(xs) {\n  return xs.map((x) => {\n    g(\n      x);\n  });\n}\n"

    lines = prompts.statement_lines(suspect_in("a.js", source).function)
    assert [line.number for line in lines] == [2, 3]
