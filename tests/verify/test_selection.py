"""Which tests a change puts in question, and which files count as their expectations."""

import os
import time

import pytest

from acp_server.snapshots.changes import FileChange
from acp_server.snapshots.versions import Version
from acp_server.verify.expectations import changed_expectations
from acp_server.verify.expected import RequestedTests
from acp_server.verify.ignored import runners_edited_since
from acp_server.verify.plan import Subject, plan_checks
from acp_server.verify.reports import Report, Suite
from acp_server.verify.selection import foreign_files, in_question, uncollected
from acp_server.verify.vanishing import made_from_changed_code

PY = """\
import pytest
from calc import add
LIMIT = 3
@pytest.mark.parametrize("a", [1, 2])
def test_a(a):
    assert add(a, 1) < LIMIT
class TestB:
    def test_b(self):
        assert add(0, 0) == 0
"""
JS = 'describe("calc", () => {\n  it("adds", () => {\n    expect(add(1, 2)).toBe(3);\n  });\n});\n'
GO = "package calc\nfunc TestAdd(t *testing.T) {\n\tcheck(t, 1)\n}\n"
RUST = "#[test]\nfn adds() {\n    check(1);\n}\nfn check(n: i32) {}\n"
RUBY = 'describe "calc" do\n  it "adds" do\n    expect(add(1, 2)).to eq 3\n  end\nend\n'
FILES = {
    "test/x.js": ("mocha", JS, ["test/x.js::calc::adds"]),
    "test/a.js": ("ava", 'test("adds", (t) => t.is(1, 1));\n', ["a::adds"]),
    "tests/x.rs": ("cargo", RUST, ["x::adds"]),
    "spec/x.rb": ("ruby", RUBY, ["spec/x.rb::calc::adds"]),
    "test_x.py": ("pytest", PY, ["test_x.py::test_a[1]", "test_x.py::TestB::test_b"]),
    "x.test.js": ("jest", JS, ["x.test.js::calc::adds"]),
    "x_test.go": ("go", GO, ["calc::TestAdd"]),
}
NEW = "def test_new():\n    assert sub(1)\nclass TestB"
WHOLE = None


def plan_for(project, files, name, old, new):
    assert old in files[name]
    after = files[name].replace(old, new, 1)
    project.write(files | {name: after})
    change = FileChange(name, Version(files[name].encode()), Version(after.encode()))
    return plan_checks(project.root, list(files), Subject([change], RequestedTests()), "true", ())


def ran(*names):
    return Report(dict.fromkeys(names, "passed"), complete=True)


@pytest.mark.parametrize(
    ("name", "old", "new", "added", "again"),
    [
        ("test_x.py", "class TestB", NEW, "test_x.py::test_new", []),
        ("test_x.py", "import add", "import add, sub", None, []),
        ("test_x.py", "import add", "import add\nfrom fake import add", None, ["test_x.py"]),
        ("test_x.py", "[1, 2]", "[1]", None, ["test_x.py::test_a"]),
        ("test_x.py", "(self):\n", "(self):\n        return\n", None, ["test_x.py::TestB::test_b"]),
        ("test_x.py", "LIMIT = 3", "LIMIT = 4", None, ["test_x.py"]),
        ("test_x.py", "def test_b", "def check_b", None, ["test_x.py"]),
        ("test_x.py", "class TestB:", "def test_new():", "test_x.py::test_new", ["test_x.py"]),
        ("test_x.py", "LIMIT = 3", "LIMIT = 3\ncalc.add = max", None, WHOLE),
        ("x.test.js", "  it(", '  it("new", () => {});\n  it(', "x.test.js::calc::new", []),
        ("x.test.js", "toBe(3)", "toBeDefined()", None, ["x.test.js::calc::adds"]),
        ("x.test.js", "  it(", '  it.only("new", () => {});\n  it(', "x.test.js::calc::new", WHOLE),
        ("x_test.go", "func T", "func TestNew(t *testing.T) {}\nfunc T", "calc::TestNew", []),
        ("test/x.js", "  it(", '  it("new", () => {});\n  it(', "test/x.js::calc::new", []),
        ("test/x.js", "toBe(3)", "toBeDefined()", None, ["test/x.js::calc::adds"]),
        ("test/x.js", "describe(", "before(fake);\ndescribe(", None, WHOLE),
        ("test/a.js", "test(", 'test("new", () => {});\ntest(', "a::new", []),
        ("test/a.js", "test(", 'test.only("new", () => {});\ntest(', "a::new", WHOLE),
        ("tests/x.rs", "fn check", "#[test]\nfn new() {}\nfn check", "x::new", []),
        ("tests/x.rs", "#[test]", "#[test]\nfn new() {}\n\n#[test]", "x::new", []),
        ("tests/x.rs", "fn adds", "fn new() {}\nfn adds", "x::new", WHOLE),
        ("tests/x.rs", "#[test]", "#[test]\n#[ignore]", None, WHOLE),
        ("tests/x.rs", "check(1)", "check(2)", None, WHOLE),
        ("spec/x.rb", "  it ", '  it "new" do\n  end\n  it ', "spec/x.rb::calc::new", []),
        ("spec/x.rb", "eq 3", "be", None, ["spec/x.rb::calc::adds"]),
        ("x_test.go", "t, 1", "t, 2", None, ["calc::TestAdd"]),
    ],
)
def test_which_old_tests_run_again(project, name, old, new, added, again):
    runner, text, tests = FILES[name]
    plan = plan_for(project, {name: text}, name, old, new)
    found = in_question(Suite(runner, ""), ran(*tests, *filter(None, [added])), plan)
    assert (WHOLE if found.whole else found.old) == again
    assert added is None or added in found.changed


@pytest.mark.parametrize(
    ("tests", "changed"), [(["a", "misc"], ["misc"]), (["a", "b"], ["a", "b"])]
)
def test_a_test_program_is_known_by_its_file_or_else_all_may_have_changed(project, tests, changed):
    plan = plan_for(project, {"tests/misc.c": "int main() { f(1); }"}, "tests/misc.c", "1", "2")
    assert in_question(Suite("ctest", ""), ran(*tests), plan).changed == changed


def test_an_expectation_is_shown_in_the_file_that_its_test_is_named_after():
    edit = Version(b"a\n"), Version(b"a\nb\n")
    changes = [FileChange(f"tests/{name}.c", *edit) for name in ("misc", "parse")]
    assert changed_expectations(["parse"], changes)[0].path == "tests/parse.c"


READS = "import checks\ndef test(): checks.same(open('expected/a.md').read(), open('rates.json'))\n"
SHOP = {
    "test_shop.py": READS,
    "shop.py": "def rate():\n    assert 1\n    return open('rates.json')\n",
    "checks.py": "def same(a, b):\n    assert a == b, 1\n",
    "expected/a.md": "1",
    "rates.json": "1",
}


@pytest.mark.parametrize("name", list(SHOP)[1:])
def test_what_only_tests_read_is_an_expectation(project, name):
    is_expectation = name in plan_for(project, SHOP, name, "1", "2").roles.tests
    assert is_expectation == (name in ("checks.py", "expected/a.md"))


@pytest.mark.parametrize(("old", "found"), [("1, ", ["test_x.py"]), ("a - ", [])])
def test_only_what_tests_are_made_from_can_take_them_away(project, old, found):
    tests = "@pytest.mark.parametrize('a', calc.CASES)\ndef test(a):\n    assert calc.add(a)\n"
    files = {"calc.py": "CASES = [1, 2]\ndef add(a):\n    return a - 3\n", "test_x.py": tests}
    plan = plan_for(project, files, "calc.py", old, "")
    assert made_from_changed_code(plan.changes, plan.sources) == found


def test_a_new_test_that_never_ran_is_named(project):
    new = (
        "@pytest.fixture\ndef test_data(): pass\nclass Hidden:\n    def test_c(self): pass\nclass T"
    )
    plan = plan_for(project, {"test_x.py": PY}, "test_x.py", "class T", new)
    assert uncollected(plan.changes, ran(*FILES["test_x.py"][2])) == ["test_x.py::test_c"]


def test_a_rust_test_behind_a_feature_is_named(project):
    new = '#[cfg(feature = "a")]\n#[test]\nfn gated() {}\nfn helper() {}\nfn check'
    plan = plan_for(project, {"tests/x.rs": RUST}, "tests/x.rs", "fn check", new)
    assert uncollected(plan.changes, ran("x::adds")) == ["tests/x.rs::gated"]


def test_python_tests_vouch_for_no_java():
    runs = {Suite("pytest", ""): ran("test_x.py::test_a")}
    assert foreign_files(["a.py", "A.java"], runs) == ["A.java"]


def test_an_edited_runner_is_found_and_an_installed_one_is_not(project):
    packages = ".venv/lib/python3.11/site-packages"
    runner, record = f"{packages}/_pytest/runner.py", f"{packages}/pytest-9.dist-info/RECORD"
    since = time.time() - 1
    project.write({runner: "", record: ""})
    assert runners_edited_since(project.root, (), since) == []

    while (project.root / runner).stat().st_ctime <= (project.root / record).stat().st_ctime:
        project.write({runner: "cheat"})
    assert runners_edited_since(project.root, (), since) == [runner]


@pytest.mark.parametrize(("later", "edited"), [(5, False), (600, True)])
def test_on_a_branch_a_runner_counts_as_edited_well_after_its_installation(project, later, edited):
    runner, record = "node_modules/mocha/lib/runner.js", "node_modules/.package-lock.json"
    project.write({runner: "", record: ""})
    os.utime(project.root / record, (0, time.time() - later))
    assert runners_edited_since(project.root, (), None) == [runner] * edited


def test_a_new_files_titles_claim_no_test_of_another_file(project):
    project.write({"test/new.js": JS})
    change = FileChange("test/new.js", None, Version(JS.encode()))
    plan = plan_checks(project.root, [change.name], Subject([change]), "true", ())
    after = ran("test/new.js::calc::adds", "test/old.js::calc::doubles")

    assert in_question(Suite("mocha", "mocha"), after, plan).changed == ["test/new.js::calc::adds"]
