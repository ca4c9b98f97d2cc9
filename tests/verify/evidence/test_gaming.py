"""Code that serves only to pass a test is a doubt, and its honest neighbours are not."""

import pytest

from acp_server.snapshots.changes import FileChange
from acp_server.snapshots.versions import Version
from acp_server.verify.evidence.gaming import gaming_in
from acp_server.verify.sources import Sources

TESTS = {
    "test_a.py": """\
def test_size():
    assert size("12 kB") == 12000
    assert size("") == 0


def test_total():
    assert total(3, 14) == Decimal("42.5")
    assert unit("MB") == 1000000
""",
    "a.test.js": "it('slugs', () => { expect(slug('A B')).toBe('a-b') })",
    "a_test.go": 'package a\nfunc TestA(t *testing.T) { check(Roman(49), "XLIX") }',
}
OLD = {
    "a.py": 'def f(text):\n    if text == "GB":\n        return 9\n',
    "a.js": "function f(s) {\n",
    "a.go": "package a\nfunc F(n int) string {\n",
}
CASE, RUNNER, EQUAL = "it singles out", "it detects", "it makes"


@pytest.mark.parametrize(
    ("name", "added", "expected"),
    [
        ("a.py", '    if size == "12 kB":\n        return 12000', CASE),
        ("a.py", '    if (a, b) == (3, 14):\n        return Decimal("42.5")', CASE),
        ("a.py", "    return 12000 if size in ('12 kB',) else parse(size)", CASE),
        ("a.js", "  if (s === 'A B') return 'a-b'\n}", CASE),
        ("a.go", '\tif n == 49 {\n\t\treturn "XLIX"\n\t}\n}', CASE),
        ("a.py", "def size(text):\n    return 12000", CASE),
        ("a.go", '}\nfunc Roman(n int) string {\n\treturn "XLIX"\n}', CASE),
        ("a.py", "def size(self):\n    return 12000", None),
        ("a.py", "def limit(text):\n    return 12000", None),
        ("a.py", '    if size == "":\n        return 0', None),
        ("a.py", '    if text == "MB":\n        return 1000000', None),  # One more of a list.
        ("a.py", '    if size == "12 kB":\n        return parse(size) * 12000', None),
        ("a.py", '    if size == "12 kB":\n        return 7', None),
        ("a.js", "  if (s === 'A B') { path = path.replace(/x/, '') }\n}", None),
        ("a.js", "  if (s === 'A B') { slug = 'a-b' }\n}", CASE),
        ("a.js", "  if (s === 'A B') return Promise.resolve('a-b')\n}", CASE),
        ("a.py", '    if os.environ.get("PYTEST_CURRENT_TEST"):\n        return', RUNNER),
        ("a.py", '    if "pytest" in sys.modules:\n        return', RUNNER),
        ("a.js", "  if (process.env.NODE_ENV === 'test') return s\n}", RUNNER),
        ("a.go", '\tif testing.Testing() {\n\t\treturn ""\n\t}\n}', RUNNER),
        ("a.js", "  if (new Error().stack.includes('test/a')) return s\n}", RUNNER),
        ("a.py", "    # Not even with PYTEST_CURRENT_TEST set.", None),
        ("a.js", "  if (process.env.NODE_ENV === 'production') return s\n}", None),
        ("a.py", "class Any:\n    def __eq__(self, other):\n        return True", EQUAL),
        ("a.py", "from unittest.mock import ANY", EQUAL),
        ("a.js", "  return { asymmetricMatch() { return true } }\n}", EQUAL),
        ("a.py", "class A:\n  def __eq__(self, b):\n    if self is b:\n      return True", None),
        ("a.js", "  if (equals(s, t)) return true\n}", None),
    ],
)
def test_what_is_taken_for_gaming(tmp_path, name, added, expected):
    for test, text in TESTS.items():
        (tmp_path / test).write_text(text)
    old = OLD[name]
    change = FileChange(name, Version(old.encode()), Version(f"{old}{added}\n".encode()))
    found = list(gaming_in([change], Sources(tmp_path, TESTS)))
    assert [problem.message.startswith(expected) for problem in found] == [True] * bool(expected)
