"""The pure parts of a led turn."""

import re
from string import ascii_lowercase

import pytest

from acp_server.core.text import fenced
from acp_server.features.led.assembling import assemble
from acp_server.features.led.choosing import (
    SampleEvidence,
    best,
    complaint,
    crash,
    is_sweeping,
)
from acp_server.features.led.correcting import corrected
from acp_server.features.led.examples import Example, examples_in, quoted_in
from acp_server.features.led.index import Index
from acp_server.features.led.intent import LedStep, steps_in
from acp_server.features.led.jobs import creates_file, job_for, new_file
from acp_server.features.led.locating import originals
from acp_server.features.led.prompts import for_code, for_fresh_start
from acp_server.features.led.ranking import rank
from acp_server.features.small_models.size import is_small
from acp_server.source.renaming import renamed
from acp_server.source.splicing import closed_blocks


def index_of(texts):
    return Index(dict(texts), set(texts))


def carried_out(texts, label, titles, sample, request=""):
    """The files after one sample, or why it was dropped."""
    index, (kind, *names) = index_of(texts), label.split()
    about = [each for title in titles.split() for each in index.definitions if each.title == title]
    job = job_for(LedStep(kind, tuple(names)), request, about, index)
    assert (
        sample.startswith(for_code(job, index, "").start.partition("\n")[2]) or "import" in sample
    )
    result = assemble(job, index, fenced(sample))
    return getattr(result, "files", None) or result.why


@pytest.mark.parametrize(
    ("name", "stated", "small"),
    [
        ("local:HuggingFaceTB/SmolLM3-3B", None, True),
        ("ollama/qwen3:1.7b", None, True),
        ("SmolLM2-135M-Instruct", None, True),
        ("default", 3_075_098_624, True),
        ("Qwen3-30B-A3B", None, False),
        ("qwen2.5-7b-instruct-1m", None, False),
        ("gpt-4.1-mini", None, False),
        ("mixtral-8x7b", None, False),
        ("draft-1b", 70_000_000_000, False),
    ],
)
def test_a_model_is_small_by_its_stated_size_or_else_its_name(name, stated, small):
    assert is_small(name, stated) == small


@pytest.mark.parametrize(
    ("reply", "steps"),
    [
        ("Change: `load`, save, invented", [LedStep("change", ("load", "save"), "invented")]),
        (
            "method load; change save; test",
            [LedStep("method", ("load",)), LedStep("change", ("save",))],
        ),
        ("change it add method load(save)", [LedStep("method", ("load",))]),
        ("new method load(save)", [LedStep("method", ("load",))]),
        ("new file a/b.py new function load", [LedStep("function", ("load",))]),
        ("edit load to save", [LedStep("change", ("load",))]),
        ("Sure, I can help!", [LedStep("other")]),
        ("", [LedStep("other")]),
    ],
)
def test_only_names_of_the_request_are_taken_from_a_label(reply, steps):
    assert list(steps_in(reply, "load and save")) == steps


@pytest.mark.parametrize(
    ("request_", "title"),
    [
        ("The price is not rounded", "round_price"),
        ("Cart.clear keeps things", "Cart.clear"),
        ("clear is wrong in b.py", "clear"),
        ('File "/x/a.py", line 6, in f\nKeyError', "Cart.clear"),
        ("Add yen to the currencies", "CURRENCIES"),
        ("It says 'no such thing here' too often", "round_price"),
    ],
)
def test_ranking(request_, title):
    a = "def round_price(n):\n    return n or 'no such thing here'\n\n"
    a += "class Cart:\n    def clear(self):\n        pass\n"
    index = index_of({"a.py": a, "b.py": "CURRENCIES = []\ndef clear():\n    pass\n"})
    functions = [each for each in index.definitions if each.kind != "class"]

    assert rank(request_, functions)[0].definition.title == title


@pytest.mark.parametrize(
    ("request_", "path"),
    [
        ("Create util/text.py with shout.", "util/text.py"),
        ("In a.py, use os.path", None),
        ("Create a p.testing module.", "src/p/testing.py"),
        ("Add g to the module p.b.", None),
        ("Create ../b.py or /tmp/b.py for Node.js", None),
    ],
)
def test_a_new_file_is_one_that_the_project_lacks(request_, path):
    assert (
        new_file(
            request_, index_of(dict.fromkeys(["src/a.py", "src/p/__init__.py", "src/p/b.py"], ""))
        )
        == path
    )


LONG_TABLE = "T = {\n" + "".join(f"    'k{n}': {n},  # Kept.\n" for n in range(9)) + "}\n"
CASES = {
    "an import joins the one from the same module": (
        {"a.py": "from math import tau\n\n\ndef f():\n    return tau\n"},
        ("change f", "f", "def f():\n    return floor(tau)"),
        "from math import floor, tau\n\n\ndef f():\n    return floor(tau)\n",
    ),
    "a new header and body, with the docstring still between them": (
        {"a.py": 'def f(a):\n    """Doc."""\n    return a\n'},
        ("change f", "f", "def f(\n    a, b\n):\n    return b"),
        'def f(\n    a, b\n):\n    """Doc."""\n    return b\n',
    ),
    "a property, in the file's indentation": (
        {"a.py": "class A:\n\tdef f(self):\n\t\treturn 1\n"},
        ("property g", "A", "@property\ndef g(self):\n    return 2"),
        "class A:\n\tdef f(self):\n\t\treturn 1\n\n\t@property\n\tdef g(self):\n\t\treturn 2\n",
    ),
    "a function is exported, and keeps its helper but no demonstration": (
        {"a.py": "__all__ = ['f']\n\n\ndef f():\n    pass\n"},
        (
            "function g",
            "f",
            "def g():\n    return h()\ndef h():\n    pass\ndef i():\n    pass\ng()",
        ),
        "__all__ = ['f', 'g']\n\n\ndef f():\n    pass\n\n\n"
        "def g():\n    return h()\n\n\ndef h():\n    pass\n",
    ),
    "imports come from the project and the library, in order": (
        {
            "p/a.py": "import sys\n\nfrom .b import x\n\n\ndef f():\n    pass\n",
            "p/c.py": "def y():\n    pass\n",
        },
        ("change f", "f", "def f():\n    return re.escape(y())"),
        "import re\nimport sys\n\nfrom .b import x\nfrom .c import y\n\n\n"
        "def f():\n    return re.escape(y())\n",
    ),
    "two places": (
        {"a.py": "def f():\n    return 1\n\n\ndef g():\n    return 1\n"},
        ("change f g", "f g", "def f():\n    x = 2\n    return x\ndef g():\n    return 3"),
        "def f():\n    x = 2\n    return x\n\n\ndef g():\n    return 3\n",
    ),
    "a table keeps what the model leaves out": (
        {"a.py": LONG_TABLE},
        ("change", "T", 'T = {"k1": 10, "new": 5}'),
        LONG_TABLE.replace("'k1': 1", '"k1": 10').replace(": 8,", ': 8,\n    "new": 5,'),
    ),
    "an entry goes if the request names it": (
        {"a.py": "T = ['a', 'b', 'c']\n"},
        ("change", "T", "T = ['a']", "Remove b"),
        "T = ['a', 'c']\n",
    ),
    "a constant": ({"a.py": "N = 1\nM = 2\n"}, ("change", "N", "N = 5"), "N = 5\nM = 2\n"),
    "a test joins unittest's class, with its import": (
        {
            "test_a.py": "import unittest\n\n\nclass T(unittest.TestCase):\n"
            "    def test_x(self):\n        pass\n",
            "a.py": "def f():\n    pass\n",
        },
        ("test f", "f", "def test_f():\n    assert f() is None"),
        "import unittest\nfrom a import f\n\n\nclass T(unittest.TestCase):\n"
        "    def test_x(self):\n        pass\n\n"
        "    def test_f(self):\n        assert f() is None\n",
    ),
    "a method of TypeScript": (
        {"a.ts": "export class A {\n  f(): number {\n    return 1;\n  }\n}\n"},
        ("method g", "A", "g(n: number): number {\n    return n;\n}"),
        "export class A {\n  f(): number {\n    return 1;\n  }\n\n"
        "  g(n: number): number {\n    return n;\n  }\n}\n",
    ),
    "a function of an ES module": (
        {"a.ts": "export const f = () => 1;\n", "lib/b.ts": "export function h() {}\n"},
        ("function g", "f", "function g() {\n  return h();\n}"),
        "import { h } from './lib/b';\n\nexport const f = () => 1;\n\n"
        "export function g() {\n  return h();\n}\n",
    ),
    "a function of CommonJS": (
        {"a.js": "function f() {}\n\nmodule.exports = { f };\n"},
        ("function g", "f", "function g([a], { b }) {\n  return a.map((c) => c + b);\n}"),
        "function f() {}\n\nfunction g([a], { b }) {\n  return a.map((c) => c + b);\n}\n\n"
        "module.exports = { f, g };\n",
    ),
    "a function of an object that holds the others": (
        {"a.js": "api.f = function () {};\n"},
        ("function g", "f", "function g() {}"),
        "api.f = function () {};\n\nfunction g() {}\napi.g = g;\n",
    ),
    "Go gains and loses imports": (
        {
            "a.go": 'package a\n\nimport (\n\t"fmt"\n)\n\n'
            "func F() string {\n\treturn fmt.Sprint(1)\n}\n"
        },
        ("change F", "F", "func F() string {\n    return strconv.Itoa(1)\n}"),
        'package a\n\nimport (\n\t"strconv"\n)\n\nfunc F() string {\n\treturn strconv.Itoa(1)\n}\n',
    ),
    "a table of Go": (
        {"a.go": 'package a\n\nvar t = map[string]int{\n\t"a": 1,\n}\n'},
        ("change", "t", 'var t = map[string]int{"b": 2}'),
        'package a\n\nvar t = map[string]int{\n\t"a": 1,\n\t"b": 2,\n}\n',
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_sample_is_put_in_its_place(case):
    texts, how, wanted = CASES[case]

    assert carried_out(texts, *how) == {next(iter(texts)): wanted}


def test_a_package_offers_a_new_function_as_it_offers_its_neighbour():
    texts = {
        "p/a.py": "def f():\n    pass\n",
        "p/__init__.py": "from .a import f\n__all__ = ['f']\n",
    }

    files = carried_out(texts, "function g", "f", "def g():\n    pass")
    assert files["p/__init__.py"] == "from .a import f\nfrom .a import g\n__all__ = ['f', 'g']\n"

    computed = "from .a import f\n__all__ = sorted(dir())\n"
    files = carried_out(texts | {"p/__init__.py": computed}, "function g", "f", "def g(): pass")
    assert files["p/__init__.py"].endswith("import g\n__all__ = sorted(dir())\n")

    other = {"p/__init__.py": "from .b import f\n"}
    assert list(carried_out(texts | other, "function g", "f", "def g(): pass")) == ["p/a.py"]


@pytest.mark.parametrize(
    ("base", "member", "fits"),
    [
        ("B", "x", True),
        ("B", "y", False),
        ("dict", "y", True),
        ("B", "x\n    self.y, self.z = 1, 2", True),
    ],
)
def test_a_member_that_no_class_has_drops_the_sample(base, member, fits):
    source = f"class B:\n    x = 1\nclass A({base}):\n    def f(self):\n        pass\n"

    done = carried_out({"a.py": source}, "method g", "A", f"def g(self):\n    return self.{member}")
    assert (done != "used `self.y`, which is not defined") == fits


def test_a_new_file_and_a_new_test_file():
    texts = {"a.js": "export function f() {}\n"}
    made = carried_out(texts, "function g", "", "def g():\n    return os.sep", "Create x/b.py")
    assert made == {"x/b.py": "import os\n\n\ndef g():\n    return os.sep\n"}

    (text,) = carried_out(texts, "test f", "f", "test('f', () => assert(!f()));").values()
    assert "import { f } from './a.js';" in text
    assert "import { test } from 'node:test';" in text


@pytest.mark.parametrize(
    ("path", "source", "sample", "why"),
    [
        ("a.py", "def f():\n    pass\n", "def f():\n    return (", "did not parse"),
        ("a.py", "def f():\n    pass\n", "def f():\n    pass  # Done.", "changed nothing"),
        ("a.py", "def f():\n    pass\n", "def f():\n    return nil", "used `nil`"),
        ("a.js", "function f() {}\n", "function f() { return nil; }", "used `nil`"),
    ],
)
def test_a_useless_sample_is_dropped(path, source, sample, why):
    assert carried_out({path: source}, "change f", "f", sample).startswith(why)


@pytest.mark.parametrize(
    ("title", "texts"),
    [
        (
            "old",
            {
                "p/a.py": "__all__ = ['NEW']\ndef NEW():\n    '>>> old'\n    return g(old=NEW)\n",
                "b.py": "from p.a import NEW\nNEW(x.old, a.NEW)\ndef f(old):\n    return old\n",
                "c.py": "def old():\n    return old\n",
            },
        ),
        ("A.old", {"a.py": "class A:\n    def NEW(self):\n        return self.NEW, x.NEW, old\n"}),
        ("old", {"a.go": "package a\nfunc NEW() {}\n", "b.go": "package a\nvar x = NEW(y.old)\n"}),
        (
            "old",
            {
                "a.ts": "export function NEW() {}\n",
                "b.ts": "import { NEW } from './a';\nNEW({ old: 1 });\n",
            },
        ),
    ],
)
def test_a_rename_leaves_other_meanings_alone(title, texts):
    before = {path: text.replace("NEW", "old") for path, text in texts.items()}
    old = next(each for each in index_of(before).definitions if each.title == title)

    assert {path: renamed(path, text, old, "NEW", True) for path, text in before.items()} == texts


def test_a_call_that_the_request_quotes_must_come_out_differently():
    examples = quoted_in("f(x) and f() are fine, but f((1), ')') (say) is not.", "python")
    assert [each.statement for each in examples] == ["f((1), ')')"]

    same, moved = (
        SampleEvidence(2, (("ran", "1"),), as_before=True),
        SampleEvidence(1, (("raised", "E"),)),
    )
    assert best([same, moved], examples) == 1
    assert complaint(same, examples).endswith("still gives 1")


def test_a_fresh_start_leaves_out_what_the_model_would_copy():
    index = index_of({"a.py": "def f(\n    a,\n):\n    return a\n"})
    added, changed = (
        for_fresh_start(job_for(LedStep(kind), "Do it.", index.definitions, index), index, "")
        for kind in ("function", "change")
    )

    assert "return a" not in added.messages[0].text
    assert changed.start.endswith("    a,\n):\n    # Do it.\n")


def test_the_requests_own_example_outweighs_the_models_and_agreement_breaks_ties():
    reply = fenced("from x import f\nassert f('a') == 1\nassert f('b') == 2\nassert f(")
    examples = examples_in(reply, 'f("a") should give 1')
    assert [each.from_request for each in examples] == [True, False]

    given, guessed = (("held", "1"), ("false", "3")), (("false", "0"), ("held", "2"))
    lonely = (("held", "1"), ("false", "4"))
    evidence = [
        SampleEvidence(3, guessed),
        SampleEvidence(1, lonely),
        SampleEvidence(1, given),
        SampleEvidence(1, given),
    ]
    assert best(evidence, examples) == 2
    assert [bool(complaint(each, examples)) for each in evidence] == [True, False, False, False]


@pytest.mark.parametrize(
    ("outcomes", "is_at_fault"),
    [
        ((("ran", ""), ("raised", "IndexError: 0")), True),
        ((("ran", ""), ("false", "2")), False),
        ((("ran", ""), ("refused", "ValueError: empty")), False),
        ((("ran", ""), ("raised", "NameError: g")), False),
        ((("raised", "TypeError: x"), ("raised", "IndexError: 0")), False),
    ],
)
def test_a_crash_counts_against_a_sample_unless_the_examples_caused_it(outcomes, is_at_fault):
    examples = examples_in("x = Box()\nassert f(x) == 1", "")

    assert bool(crash(SampleEvidence(1, outcomes), examples)) == is_at_fault


@pytest.mark.parametrize(
    ("request_", "step", "creates"),
    [
        ("Create b.py with a g().", LedStep("change", ("g",)), True),
        ("Create b.py, with a g() for what f() gives.", LedStep("change"), True),
        ("Create Button.jsx.", LedStep("function"), True),
        ("It crashes in our Next.js app.", LedStep("change"), False),
        ("f should skip setup.py.", LedStep("change", ("f",)), False),
        ('File "requests/models.py", line 3: KeyError', LedStep("change"), False),
    ],
)
def test_a_file_that_a_bug_report_names_is_not_created(request_, step, creates):
    assert creates_file(step, request_, index_of({"a.py": "def f():\n    pass\n"})) == creates


def test_work_goes_to_what_a_value_is_made_from():
    source = "A = ['a']\nB = upper(A)\nALL = A + B\nDEBUG = False\ndef cut(): pass\n"
    pool = index_of({"a.py": source, "b.py": "cut = curry(a.cut)\n"}).definitions

    kept = [(each.path, each.name) for each in originals(pool, {"cut", "ALL"})]
    assert kept == [("a.py", name) for name in ("A", "ALL", "DEBUG", "cut")]


SHOP = index_of(
    {
        "shop/cart.py": "class Cart:\n    def get(self): pass\n"
        "class Order:\n    def load(self): pass\n"
        "def update(): pass\ndef parse(): pass\n",
        "test_cart.py": "def test_get(): pass\n",
    }
)


@pytest.mark.parametrize(
    ("words", "label", "steps"),
    [
        ("Add a half(n) update.", "edit update half", "function half"),
        ("Add a half(n) update.", "new method update half", "function half"),
        ("Beside update(), add half(n).", "edit half", "function half"),
        ("Orders need get(key), as in parse('a').get('b').", "edit parse", "method get"),
        ("Order.load('a').copy() should work.", "edit Order.load copy", "method copy"),
        ("I ask a Cart its age: cart.age('a') is 5.", "question Cart age", "method age"),
        ("Could Cart have an age()?", "question Cart age", "question Cart age"),
        ("Cartにage(unit)を追加", "new method age", "method age"),
        ("A lazy dedupe(seq), please.", "new function lazy_dedupe", "function dedupe"),
        ("Add Cart.at(n=1).", "new property Cart.at", "method at"),
        ("Give parse a `strict` option.", "new method parse with strict", "change parse"),
        ("parse should call flush() last.", "edit parse", "change parse"),
        ("Use shutil.copy(a, b) in parse.", "edit parse", "change parse"),
        ("Add dump(x), like parse.", "new function dump; new function parse", "function dump"),
        ("Add size() to carts, and a shortcut.", "new function size", "method size; function size"),
        ("Add plural, which has s.endswith('s').", "new function plural", "function plural"),
        ("Order.load should log.warn(text) it.", "edit Order.load warn", "change Order load warn"),
        ("Use toFixed(1) for result(s).", "edit toFixed result", "change toFixed result"),
        ("Call the word of parse text.", "rename word parse text", "change parse"),
        ("Add Cart.size() and no shortcut.", "new method Cart.size", "method size"),
        ("It shows 1 carts. Should be 1 cart.", "question", "change"),
        ("Explain what parse should get.", "question parse", "question parse"),
        ("Cart([]) dies in get().", "edit Cart; new function Cart.get", "change Cart"),
        ("parse() lacks exceptions.", "parse exceptions", "change parse exceptions"),
        ("List what parse must reject.", "question parse", "question parse"),
        ("What does parse() return?", "parse returns a list", "other"),
        ("test_get fails.", "edit test_get", "pass test_get"),
    ],
)
def test_the_projects_facts_mend_a_label(words, label, steps):
    mended = corrected(steps_in(label, words), words, SHOP)

    assert "; ".join(" ".join([each.kind, *each.names]) for each in mended) == steps


@pytest.mark.parametrize(
    ("words", "statements"),
    [
        ("Add f(a, b=None): f(1, [2]) gives {'a': 3}.", ["assert f(1, [2]) == {'a': 3}"]),
        ("g(A.of('x)').b()) is -1.5. Stay under 9.", ["assert g(A.of('x)').b()) == -1.5"]),
        ("f('') is 0. It should be None", ["assert f('') == 0", "assert f('') == None"]),
        ("f(1) should throw 'not so' for 1.2.3-rc", []),
        ("f(1, [ gives 2", []),
        ("f(3) crashes on Python 3.12, and f(1) should not be None", []),
        ("f(9) should raise an error if n is 5, and f(2) should be 1,024", []),
        ("Eine Funktion dazu: f('a') ergibt 'A'.", ["assert f('a') == 'A'"]),
    ],
)
def test_examples_are_read_from_the_request(words, statements):
    assert [each.statement for each in quoted_in(words, "python") if each.is_assert] == statements


def test_the_models_examples_may_be_a_test_or_javascript():
    test = examples_in("def test_a():\n    a = A()\n    assert a.b\n    assert a.", "")
    assert test == [Example("a = A()"), Example("assert a.b")]

    script = "const f = require('f');\nassert.strictEqual(f(1), 2, 'no');\nassert.equal(f("
    found = examples_in(script, "f(1) is 2", "javascript")
    assert found == [Example("assert.deepEqual(f(1), 2)", from_request=True)]


@pytest.mark.parametrize(
    ("path", "frame", "statement"),
    [
        ("a.py", "def f(o):\n{}    return o\n", "    if o.{0}:\n        o.{0} = {1}\n"),
        (
            "a.js",
            "function f(o) {{\n{}  return o;\n}}\n",
            "  if (o.{0}) {{\n    o.{0} = {1};\n  }}\n",
        ),
        ("a.go", "func f(o T) T {{\n{}\treturn o\n}}\n", "\tif o.{0} {{\n\t\to.{0} = {1}\n\t}}\n"),
    ],
)
def test_of_a_long_function_an_excerpt_is_rewritten_and_the_rest_stays(path, frame, statement):
    names = [f"other{letter * 2}" for letter in ascii_lowercase * 2]
    names[20] = "colour"
    source = frame.format("".join(statement.format(name, 1) for name in names))
    index = index_of({path: source})
    job = job_for(LedStep("change"), "The colour should be 2.", index.definitions, index)

    (excerpt,) = closed_blocks(for_code(job, index, "").messages[0].text)
    assert len(excerpt) < len(source) / 2
    sample = assemble(job, index, fenced(excerpt.replace("colour = 1", "colour = 2")))
    assert sample.files == {path: source.replace("colour = 1", "colour = 2")}

    header, body = excerpt.split("\n", 1)
    guard = statement.format("first", 0)
    sample = assemble(job, index, fenced(f"{header}\n{guard}{body}"))
    assert sample.files == {path: source.replace("\n", f"\n{guard}", 1)}

    unmarked = re.sub(r".* \.\.\.\n", "", excerpt)
    sample = assemble(job, index, fenced(unmarked.replace("colour = 1", "colour = 2")))
    assert sample.files == {path: source.replace("colour = 1", "colour = 2")}
    sample = assemble(job, index, fenced(re.sub(r"\bo\b", "p", unmarked)))
    assert sample.why == "rearranged code that it had not seen"


def test_a_line_of_a_string_is_shown_though_it_looks_like_a_comment():
    index = index_of({"a.py": 'def f():\n    # Why.\n    return """\n# Title\n"""\n'})
    job = job_for(LedStep("change"), "", index.definitions, index)

    assert 'def f():\n    return """\n# Title\n"""' in for_code(job, index, "").messages[0].text


@pytest.mark.parametrize(
    ("words", "end"), [("Add area(unit).", "area(self"), ("A static area.", "area")]
)
def test_a_method_is_begun_with_self(words, end):
    index = index_of({"a.py": "class Box:\n    pass\n"})
    job = job_for(LedStep("method", ("area",)), words, index.definitions, index)

    assert for_code(job, index, "").start.endswith(end)


def test_of_equal_samples_the_one_that_keeps_the_old_code_wins():
    old = "\n".join(f"x{n} = {n}" for n in range(9))
    samples = [old.replace("=", "+="), old.replace("1", "2") + "\ny = 1" * 9]

    assert best([SampleEvidence(sweeping=is_sweeping(old, new)) for new in samples], []) == 1


def test_a_label_may_leave_out_underscores_or_go_on_too_long():
    assert steps_in("change run add tag", "Give run a tag.") == (LedStep("change", ("run",)),)
    assert steps_in("rename Old New", "Call _Old _New.") == (LedStep("rename", ("_Old", "_New")),)


def test_a_new_method_is_told_from_a_change_and_sees_what_its_class_inherits():
    source = "class Base:\n    def room(self): pass\nclass Box(Base):\n    pass\n"
    index, words = index_of({"a.py": source}), "Añade a Box un get(name), como len(x)."
    (step,) = corrected([LedStep("change", ("Box",))], words, index)

    assert step == LedStep("method", ("get",))
    job = job_for(step, words, [index.find("a.py", "Box")], index)
    assert "It also has: room." in for_code(job, index, "").messages[0].text
