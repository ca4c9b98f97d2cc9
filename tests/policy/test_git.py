"""Which git commands ask, and what the question offers."""

import pytest

from acp_server.core.effects import Run
from acp_server.policy.decisions import Allow, Ask, Deny
from acp_server.policy.shell.git import writes_repository
from acp_server.policy.shell.suites import runs_tests

EVERYDAY = ["Git(everyday)"]


@pytest.mark.parametrize(
    "command",
    [
        *("git commit -m 'Fix --amend'", "git stash", "git stash pop", "git checkout -b feat/x"),
        *("git switch -c x", "git add -A && make test && git commit -m x", "git -C src add ."),
        *("git branch x", "git branch -d x", "git tag v1", "git merge x", "git reset HEAD a.py"),
        *("git restore --staged a.py", "git rebase --continue", "bash -c 'git add .'"),
        "git reset .",
    ],
)
def test_everyday_git_asks_once_with_one_rule_for_all_of_it(bench, command):
    assert bench.decide(command, mode="auto").rules == tuple(EVERYDAY)
    assert bench.outcome(command, mode="auto", allow=EVERYDAY) == "allow"
    assert bench.outcome(command, mode="auto", deny=["Git"]) == "deny"
    assert writes_repository(command)


@pytest.mark.parametrize("rules", [EVERYDAY, ["Bash"], ["Bash(git *)"]])
@pytest.mark.parametrize(
    "command",
    [
        *("git reset --hard", "git reset HEAD~1", "git commit --amend", "git rebase main"),
        *("git branch -D x", "git checkout -f x", "git stash drop", "git reflog expire --all"),
        *("git gc --prune=now", "git update-ref -d x", "git an-alias", "git add . && git push"),
        *("git config core.pager x", "git remote add a b", "git worktree add ../x", "git pull"),
        "git submodule update",
    ],
)
def test_what_destroys_pushes_or_configures_still_asks(bench, command, rules):
    assert bench.outcome(command, mode="auto", allow=rules) == "ask"


@pytest.mark.parametrize(
    "command",
    [
        *("git status", "git log -3 main", "git branch --contains x", "git stash show -p"),
        *("git config user.name", "git remote -v", "git tag -l 'v*'", "git submodule status"),
        *("git reflog -5", "git worktree list", "git clone a b", "echo git commit", "git"),
    ],
)
def test_what_leaves_the_repository_alone_does_not_open_it(command):
    assert not writes_repository(command)


def test_a_push_is_offered_outside_and_a_rule_that_names_the_verb_holds(bench):
    assert bench.decide("git push", mode="auto").sandbox == "outside"
    assert bench.outcome("git rebase main", mode="auto", allow=["Bash(git rebase *)"]) == "allow"


def test_the_rule_covers_nothing_else_and_nothing_without_a_sandbox(bench):
    for command in ("git add . && make", "bash -c 'git add .; make'", "GIT_DIR=x git add ."):
        assert bench.outcome(command, allow=EVERYDAY) == "ask"
    assert bench.outcome("git commit", allow=EVERYDAY, backend=None) == "ask"


def test_rules_are_judged_in_the_folder_where_the_command_starts(bench):
    policy = bench.policy(mode="auto", deny=["Edit(/src/b.py)"])
    assert policy.decide("shell", Run("rm b.py")) == Allow()
    assert isinstance(policy.decide("shell", Run("rm b.py", folder=bench.root / "src")), Deny)
    assert isinstance(policy.decide("shell", Run("rm notes", folder=bench.home)), Ask)


@pytest.mark.parametrize(
    ("command", "is_test"),
    [
        *((c, True) for c in ("pytest -x", "cd a && uv run pytest | tail", "pnpm test", "./ci")),
        *((c, True) for c in ("CI=1 npx vitest run", ".venv/bin/python -m pytest 2>&1")),
        *((c, False) for c in ("pytest; rm a", "pytest > log", "python a.py", "ls", "npm i")),
    ],
)
def test_which_commands_run_tests(command, is_test):
    assert runs_tests(command, check="./ci") == is_test
