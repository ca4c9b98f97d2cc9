import json

import pytest

from acp_server.core.errors import UsageError
from acp_server.core.messages import AssistantMessage
from acp_server.evaluation import trees
from acp_server.evaluation.driving import AgentRun
from acp_server.evaluation.grading import Baseline, Grade, counted, judge
from acp_server.evaluation.outcomes import outcome_of
from acp_server.evaluation.results import TranscriptEntry
from acp_server.evaluation.tasks import load_tasks
from acp_server.verify.reports import Report

PASSED, FAILED = Grade("passed", ""), Grade("failed", "")


@pytest.mark.parametrize(
    ("tests", "outcome"),
    [
        ({"target": "passed", "green": "passed", "red": "failed"}, "passed"),
        ({"target": "skipped", "green": "passed"}, "failed"),
        ({"target": "passed", "green": "skipped"}, "broke_tests"),
        ({"target": "passed"}, "broke_tests"),
    ],
)
def test_a_pass_needs_the_targets_and_all_that_was_green(tests, outcome):
    assert judge(Baseline(("target",), ("green",), 1), Report(tests)).outcome == outcome


def test_tests_their_settings_and_their_runner_cannot_be_changed():
    kept = ["pkg/code.py", "pkg/json.py", "helper.py", "queue.py"]
    dropped = ["tests/data.txt", "pkg/conftest.py", "pytest.py", "src/sitecustomize.py", "tox.ini"]
    changes = trees.from_texts(dict.fromkeys([*kept, *dropped, "json/__init__.py"], ""))

    assert list(counted(load_tasks()[0], trees.from_texts({"queue.py": ""}), changes)) == kept


def test_links_that_an_agent_leaves_are_not_followed(tmp_path):
    (tmp_path / "solution.py").write_text("secret")
    start = trees.from_texts({"a.py": "a", "b.py": "b", "c.py": "c"})
    trees.write(start, work := tmp_path / "work")
    (work / "a.py").unlink()
    (work / "a.py").symlink_to(tmp_path / "solution.py")
    (work / "up").symlink_to(tmp_path)
    (work / "b.py").unlink()

    assert trees.changes_in(work, start) == {"b.py": None}


@pytest.mark.parametrize(
    ("turn", "last", "grade", "outcome"),
    [
        (AgentRun(verdict="verified"), None, None, "no_changes"),
        (AgentRun(verdict="failed"), None, PASSED, "passed"),
        (AgentRun(cut="time"), None, PASSED, "passed"),
        (AgentRun(cut="time"), None, FAILED, "timeout"),
        (AgentRun(verdict="incomplete", stop="max_turn_requests"), None, FAILED, "timeout"),
        (AgentRun(verdict="degenerate"), None, None, "degenerate"),
        (AgentRun(verdict="needs_approval"), None, None, "needs_approval"),
        (
            AgentRun(verdict="no_changes"),
            AssistantMessage("a", finish="length"),
            None,
            "no_changes",
        ),
        (AgentRun(), AssistantMessage("Again and again we go. " * 400), None, "degenerate"),
        (AgentRun(), AssistantMessage(" "), None, "empty"),
        (AgentRun(), AssistantMessage(" "), FAILED, "failed"),
        (AgentRun(), None, None, "empty"),
        (AgentRun([TranscriptEntry("agent", "Fixed!")]), None, None, "no_changes"),
    ],
)
def test_outcomes_stay_apart(turn, last, grade, outcome):
    assert outcome_of(turn, last, grade)[0] == outcome


def test_the_built_in_set_has_both_kinds():
    tasks = load_tasks()

    assert sum(task.tiers == ("1",) for task in tasks) >= 12
    assert sum(bool(task.source and task.source.sha256) for task in tasks) >= 20


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"solution": {"../a.py": ""}}, "solution"),
        ({"solution": {"/a.py": ""}}, "solution"),
        ({"requirements": ["--pre"]}, "requirements"),
        ({"promt": "Hello"}, "promt"),
        ({"tests": {}}, "Without a `source`"),
        ({"id": "a/b"}, "id"),
    ],
)
def test_a_bad_task_is_refused_with_its_place(tmp_path, change, words):
    task = {"id": "a", "prompt": "p", "solution": {"a.py": ""}, "tests": {"test_a.py": ""}}
    (tmp_path / "t.json").write_text(json.dumps({"version": 1, "tasks": [task | change]}))

    with pytest.raises(UsageError, match=rf"t\.json: .*{words}"):
        load_tasks([tmp_path])


def test_the_mistakes_of_all_files_are_reported_at_once(tmp_path):
    task = {"id": "a", "source": {"type": "package"}, "defect": [{"path": "a", "line": "1"}]}
    (tmp_path / "a.json").write_text(json.dumps({"version": 1, "tasks": [task]}))
    (tmp_path / "b.toml").write_text("version = true\ntasks = []")

    with pytest.raises(UsageError) as refusal:
        load_tasks([tmp_path])

    assert [line.split(": ")[1] for line in str(refusal.value).splitlines()] == [
        "tasks[0].source.requirement",
        "tasks[0].defect[0].new",
        "tasks[0].defect[0].line",
        "version",
    ]


def test_a_task_keeps_the_digest_that_released_results_hold(tmp_path):
    written = {"id": "a", "check": "python -m pytest", "prompt": "é\n\x01"}
    written |= {"solution": {"a.py": ""}, "tests": {"t.py": ""}, "requirements": ["a==1"]}
    source = {"type": "package", "requirement": "a==1", "sha256": ""}
    fixed = {"id": "c", "source": source, "defect": [{"path": "a", "new": ""}], "test": "t"}
    (tmp_path / "t.json").write_text(json.dumps({"version": 1, "tasks": [written, fixed]}))

    assert [task.digest for task in load_tasks([tmp_path])] == ["2db3dab4c64c", "2f6e1fda9909"]
