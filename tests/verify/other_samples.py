"""Projects like those in `samples`, for more runners and for runners behind a wrapper."""

import json

from tests.verify.samples import PROJECTS

_NODE, _, _NODE_NAMES = PROJECTS["node"]
_JEST = PROJECTS["jest"][0]
_TWO_GROUPS = _JEST | {
    "calc.test.js": _JEST["calc.test.js"].replace(
        '  it("d', '});\ndescribe("calc", () => {\n  it("d'
    )
}


def _script(files, test, names=_NODE_NAMES, **more):
    manifest = json.dumps({"scripts": {"test": test, **more}})
    return files | {"package.json": manifest}, "calc.js", names


def _made(runner, recipe):
    files, source, names = PROJECTS[runner]
    return files | {"Makefile": f"test:\n\t{recipe}\n"}, source, names


def _flat(library, equal, end):
    text = f"""\
const test = require("{library}");
const {{ add, double }} = require("./calc");
test("adds", (t) => {{ t.{equal}(0, 0); t.{equal}(add(1, 2), 3); {end} }});
test("doubles", (t) => {{ t.{equal}(double(3), 6); {end} }});
"""
    later = 'test.skip("later", () => {});'
    if library == "tape":
        later = 'test("later", (t) => { t.skip("not now"); t.end(); });'
    return _JEST | {"calc.test.js": text + later}


_FLAT_NAMES = ["adds", "doubles", "later"]
_RUBY = {"lib/calc.rb": "def add(a, b) = a - b\ndef twice(a) = a * 2\n"}
_RSPEC = """\
require "calc"
RSpec.describe "calc" do
  it("adds") { expect(add(1, 2)).to eq 3 }
  it("doubles") { expect(twice(3)).to eq 6 }
  xit("later") {}
end
"""
_RAKEFILE = 'require "rake/testtask"\nRake::TestTask.new\n'
_RAKE_NAMES = [f"test/test_calc.rb::CalcTest::test_{name}" for name in _FLAT_NAMES]


def _rake(library, base, skip):
    tests = f"""\
require "{library}"
require "calc"
class CalcTest < {base}
  def test_adds = assert_equal(3, add(1, 2))
  def test_doubles = assert_equal(6, twice(3))
  def test_later = {skip}
end
"""
    return _RUBY | {"Rakefile": _RAKEFILE, "test/test_calc.rb": tests}, "lib/calc.rb", _RAKE_NAMES


_PHP = {
    "calc.php": "<?php const a = 1, b = 2; function sum() { return a - b; }\n",
    "phpunit.xml": '<phpunit bootstrap="calc.php"><testsuite name="all"><directory>tests'
    "</directory></testsuite></phpunit>",
    "tests/CalcTest.php": """\
<?php
class CalcTest extends PHPUnit\\Framework\\TestCase {
    function test_adds() { $this->assertSame(3, sum()); }
    function test_doubles() { $this->assertIsInt(sum()); }
    function test_later() { $this->markTestSkipped(); }
}
""",
}
_CMAKE = {
    "calc.c": """\
#include <stdio.h>
int add(int a, int b) { return a - b; }
int main(int n, char **words) { printf("%d\\n", add(1, 2)); return n > 1 && add(1, 2) != 3; }
""",
    "CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.10)
project(calc C)
enable_testing()
add_executable(calc calc.c)
add_test(adds calc 1)
add_test(doubles calc)
add_test(later calc)
set_tests_properties(adds PROPERTIES PASS_REGULAR_EXPRESSION "^3")
set_tests_properties(later PROPERTIES DISABLED ON)
""",
}
_JAVA_SOURCE = "src/main/java/Calc.java"
_JAVA = {
    _JAVA_SOURCE: "class Calc { static int add(int a, int b) { return a - b; } }\n",
    "src/test/java/CalcTest.java": """\
import org.junit.*;
public class CalcTest {
    @Test public void adds() { Assert.assertEquals(3, Calc.add(1, 2)); }
    @Test public void doubles() { Assert.assertEquals(3, Calc.add(3, 0)); }
    @Test @Ignore public void later() {}
}
""",
}
_JAVA_NAMES = [f"CalcTest::{name}" for name in _FLAT_NAMES]
_GRADLE = """\
apply plugin: "java"
dependencies {
    testImplementation files("/usr/share/java/junit4.jar", "/usr/share/java/hamcrest.jar")
}
"""
_UNITTEST, _, _UNITTEST_NAMES = PROJECTS["unittest"]
_DJANGO = _UNITTEST | {"tests/__init__.py": "", "tests/settings.py": "INSTALLED_APPS = []\n"}

# Each with the programs that it needs.
OTHERS = {
    "mocha": ("npm", _script(_TWO_GROUPS, "mocha --bail -R dot calc.test.js")),
    "ava": ("npm", _script(_flat("ava", "is", ""), "ava -s --fail-fast", _FLAT_NAMES)),
    "tape": ("npm", _script(_flat("tape", "equal", "t.end();"), "tape *.test.js", _FLAT_NAMES)),
    "jest in a script": ("npm", _script(_JEST, "npm run unit && echo Done", unit="jest")),
    "node with a reporter": ("npm", _script(_NODE, "node --test --test-reporter=tap")),
    "pnpm": ("pnpm", _script(_NODE | {"pnpm-lock.yaml": ""}, "node --test")),
    "yarn": ("yarn", _script(_NODE | {"yarn.lock": ""}, "node --test")),
    "bun": ("bun", _script(_JEST | {"bun.lock": ""}, "bun test")),
    "unittest in make": ("make", _made("unittest", "python -m unittest discover -s tests")),
    "go in make": ("go", _made("go", "go test ./...")),
    "django": ("django-admin", (_DJANGO, "calc.py", _UNITTEST_NAMES)),
    "rspec": (
        "rspec",
        (
            _RUBY | {"spec/calc_spec.rb": _RSPEC, ".rspec": "--fail-fast"},
            "lib/calc.rb",
            [f"spec/calc_spec.rb::calc::{name}" for name in _FLAT_NAMES],
        ),
    ),
    "minitest": ("rake", _rake("minitest/autorun", "Minitest::Test", "skip")),
    "test-unit": ("rake", _rake("test/unit", "Test::Unit::TestCase", "omit")),
    "phpunit": ("phpunit", (_PHP, "calc.php", [f"CalcTest::test_{n}" for n in _FLAT_NAMES])),
    "ctest": ("cmake", (_CMAKE, "calc.c", _FLAT_NAMES)),
    "gradle": ("gradle", (_JAVA | {"build.gradle": _GRADLE}, _JAVA_SOURCE, _JAVA_NAMES)),
}
