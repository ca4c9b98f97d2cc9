"""The edits that `fix` tries without a model."""

import pytest

from acp_server.core.text import fenced
from acp_server.features.fix.guessing import guesses
from acp_server.features.fix.prompts import FailureShown
from acp_server.features.fix.ranking import Suspect
from acp_server.source.functions import functions_in
from tests.rig import says

SMALL = ("--model", "tiny-3b")


def guessed(body, failure="AssertionError"):
    source = f"# é\ndef f(a, b):\n    {body}\n"
    (function,) = functions_in("a.py", source)
    suspect, data = Suspect(function, 1, function.lines[1:]), source.encode()
    edits = guesses([suspect], {"a.py": source}, FailureShown("", failure))
    texts = (data[: e.start].decode() + e.text + data[e.end :].decode() for e in edits)
    return {text.partition("b):\n    ")[2].rstrip() for text in texts}


@pytest.mark.parametrize(
    ("body", "fix"),
    [
        ("return a < b", "return a <= b"),
        ("return a is not b", "return a is b"),
        ("return a.lstrip('é')", "return a.strip('é')"),
        ("return g(a)", "return g(a, b=b)"),
        ("return f'{a} {a}'", "return f'{int(a)} {int(a)}'"),
        ("return a.lower()", "return a"),
        ("return a == 'AS'", "return a.upper() == 'AS'"),
        ("return 1 if a[0] or b else 0", "return 1 if a and (a[0] or b) else 0"),
        ("return 1 if a else 0", "return 1 if a is not None else 0"),
        ("return isinstance(a, list)", "return isinstance(a, (list, tuple))"),
        ("return a in ('(', '[')", "return a in ('(', '[', '{')"),
        ("return a.is_new, b.is_open", "return a.is_open, b.is_open"),
        ("return a[0]", "if not a:\n        return a\n    return a[0]"),
        (
            "try: g()\n    except OSError as e: pass",
            "try: g()\n    except (OSError, KeyError) as e: pass",
        ),
    ],
)
def test_each_kind_of_edit(body, fix):
    assert fix in guessed(body, "KeyError: '{'")


def test_no_edit_makes_a_comparison_that_can_never_hold():
    found = guessed("return a == 'AS'")

    assert not found & {
        "return a.lower() == 'AS'",
        "return list(a) == 'AS'",
        "return int(a) == 'AS'",
    }


WORDS = """\
import functools


def logged(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments)

    return wrapper


class Word(str):
    @logged
    def without(self, suffix):
        at = 0
        while at < len(suffix):
            at += 1
        return super().__getitem__(slice(-at)) if self.endswith(suffix) else self
"""
TESTS = """\
import unittest

from words import Word


class Words(unittest.TestCase):
    def test_empty(self):
        self.assertEqual(Word("ab").without(""), "ab")

    def test_some(self):
        self.assertEqual([Word("ab").without(s) for s in ("b", "c", "ab")], ["a", "ab", ""])
"""
FILES = {"words.py": WORDS, "test_words.py": TESTS}


@pytest.mark.parametrize("runner", ["unittest", "pytest"])
async def test_a_small_model_is_not_asked_for_what_a_small_edit_mends(cli, runner):
    files = FILES | {"words.py": WORDS.replace("\n", "\r\n")}
    done = await cli("fix", *SMALL, "--check", f"python -m {runner}", files=files, mode="full")

    assert done.code == 0, done.text
    assert done.files == files | {
        "words.py": files["words.py"].replace("if self", "if suffix and self")
    }


async def test_a_guess_that_mends_only_one_of_two_like_failures_is_not_offered(cli):
    source = "def add(a, b):\n    return a - b\n"
    tests = "from calc import add\n\n\ndef test_one():\n    assert add(2, 3) == 5\n"
    tests += "\n\ndef test_two():\n    assert add(9, 3) == 10\n"
    files = {"calc.py": source, "test_calc.py": tests}
    script = {"fix": says(fenced(source))}
    done = await cli("fix", *SMALL, "--samples", "1", files=files, model=script, mode="full")

    assert (done.code, done.files, "small edits" in done.stderr) == (5, files, True)


async def test_a_test_runs_once_though_the_check_names_its_file(cli):
    tests = "from calc import add\nB = [3]\ndef test_add():\n    assert add(2, B.pop()) == 5\n"
    files = {"calc.py": "def add(a, b):\n    return a - b\n", "test_calc.py": tests}
    check = ("--check", "python -m pytest --keep-duplicates test_calc.py")
    done = await cli("fix", *SMALL, *check, files=files, mode="full")

    assert (done.code, "a + b" in done.files["calc.py"]) == (0, True), done.text


async def test_fixtures_are_torn_down_and_huge_values_do_no_harm(cli):
    tests = """\
import os

import pytest

from calc import add


@pytest.fixture
def scratch():
    os.mkdir("scratch")
    yield
    os.rmdir("scratch")


def test_add(scratch):
    assert add(2, 3, 10**5000) == 5
"""
    files = {"calc.py": "def add(a, b, huge):\n    return a - b\n", "test_calc.py": tests}
    done = await cli("fix", *SMALL, files=files, mode="full")

    assert (done.code, "a + b" in done.files["calc.py"]) == (0, True), done.text


async def test_a_guess_that_only_switches_the_faulty_branch_off_is_not_offered(cli):
    source = "def half(n):\n    if n < 0:\n        return log(n)\n    return n / 2\n"
    tests = "from calc import half\ndef test_half():\n    assert [half(-2), half(2)] == [-1, 1]\n"
    files, script = {"calc.py": source, "test_calc.py": tests}, {"fix": says(fenced(source))}
    done = await cli("fix", *SMALL, "--samples", "1", files=files, model=script, mode="full")

    assert (done.code, done.files, "small edits" in done.stderr) == (5, files, True)
