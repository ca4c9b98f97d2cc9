"""`acp-agent verify`: the verdict on anyone's change, with no model."""

from tests.verify.samples import CALC
from tests.verify.turns import ADD, DOUBLE, FILES, GREEN


async def test_uncommitted_work_is_judged_and_leaves_no_session(cli, project):
    project.prepare(files=FILES, git=True)
    broken = GREEN["calc.py"].replace("a * 2", "a * 3")
    done = await cli("verify", "--output", "json", files={"calc.py": broken, ".venv/x.py": "a"})

    verdict = done.json["verdict"]
    assert (done.code, verdict["changed"]) == (1, ["calc.py"])
    assert (verdict["checks"]["broken"], verdict["checks"]["fixed"]) == ([DOUBLE], [ADD])
    assert not done.model.requests
    assert not list(project.home.rglob("journal.jsonl"))


async def test_a_branch_is_judged_from_its_merge_base_in_a_subfolder(cli, project):
    project.prepare(files={f"app/{name}": text for name, text in FILES.items()}, git=True)
    project.git("branch", "start")
    project.prepare(files={"app/calc.py": GREEN["calc.py"], "other.py": CALC}, git=True)

    done = await cli("verify", "--base", "start", "--cwd", "app", "--output", "json")
    assert (done.code, done.json["verdict"]["changed"]) == (0, ["calc.py"])
    assert (await cli("verify")).code == 5


async def test_an_unknown_base_is_named(cli):
    done = await cli("verify", "--base", "nope", files=FILES, git=True)
    assert done.code == 2
    assert "no branch, tag or commit 'nope'" in done.stderr
