"""`--deep`: would the tests catch a wrong version of the change?"""

from acp_server.core.verdict import Lines
from acp_server.snapshots.changes import FileChange
from acp_server.snapshots.versions import Version
from acp_server.verify.evidence.mutants import chosen

OLD = "def fee(total):\n    return 5\n"
NEW = "def fee(total):\n    return 0 if total >= 50 else 5\n"
TEST = "from shop import fee\n\ndef test_fee():\n    assert fee(9) == 5\n"


def test_mutations_are_spread_over_the_changed_lines_that_ran():
    lines = "".join(f"    x = x + 1 > {n + 2}\n" for n in range(17))
    change = FileChange("a.py", Version(b"def f(x):\n"), Version(f"def f(x):\n{lines}".encode()))
    found = chosen([change], [Lines("a.py", 2, 2)])
    assert [mutation.line for mutation in found] == [3, 5, 7, 9, 11, 13, 15, 17]


async def test_a_surviving_mutation_is_named_and_the_file_is_left_alone(cli, project):
    project.prepare(files={"shop.py": OLD, "test_shop.py": TEST}, git=True)
    files = {"shop.py": NEW, "test_shop.py": TEST + "    assert fee(99) == 0\n"}
    done = await cli("verify", "--deep", files=files)

    assert done.code == 0
    assert "The tests caught 1 of 2 wrong versions" in done.stdout
    assert "shop.py:2: no test notices if this becomes: return 0 if total > 50" in done.stdout
    assert (project.root / "shop.py").read_text() == NEW
