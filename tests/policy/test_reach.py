"""Read and Edit rules hold for what a command reaches, named or not."""

import subprocess

import pytest

from acp_server.policy import covering
from tests.policy.conftest import Bench

RULES = ["Read(conf/keys.yml)", "Read(.env)", "Edit(db/migrations/**)"]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A denied file is in the first commit and has changed since. The second commit is clean."""
    bench = Bench(tmp_path_factory.mktemp("reach").resolve())

    def git(*words):
        command = ["git", "-c", "user.name=T", "-c", "user.email=t@example.com", *words]
        return subprocess.check_output(command, cwd=bench.root, text=True).strip()

    def write(text, *names):
        for name in names:
            (bench.root / name).parent.mkdir(parents=True, exist_ok=True)
            (bench.root / name).write_text(text)

    git("init", "-q")
    write(".env\n", ".gitignore")
    write("one\n", "conf/keys.yml", "db/migrations/1.sql", "lib/c.py", "other/migrations/1.sql")
    git("add", "-A")
    git("commit", "-qm", "First")
    write("two\n", "lib/c.py")
    git("commit", "-qam", "Second")
    write("three\n", "conf/keys.yml", "lib/c.py", "db/migrations/new.sql")
    bench.blob = git("rev-parse", "HEAD:conf/keys.yml")
    return bench


@pytest.mark.parametrize(
    "command",
    [
        *("git diff", "git diff HEAD | head", "git -C lib diff", "cd lib && git diff -U0"),
        *("git show HEAD~1", "git log -p", "git log --oneline -p -- conf", "git diff --stat -p"),
        *("cd lib && git show HEAD:conf/keys.yml", "git cat-file -p {blob}", "git show {blob}"),
        *("git grep one HEAD", "git grep three", "git archive HEAD", "git status -vv"),
        *("git diff $(git rev-parse HEAD)", "git add -A && git diff --cached", "git reflog -p"),
        *("git log -L1,1:conf/keys.yml", "git ls-files | xargs cat", "bash -c 'git diff'"),
        *("grep -r three", "grep -rn x conf", "rg three", "rg --hidden x src", "diff -r conf lib"),
        *("grep -r --include='*.yml' x .", "find . -type f -exec cat {{}} +", "tar cf - conf"),
        *("find conf | xargs grep x", "cat $(find conf -type f)", "cp -r conf c2", "ln -s conf c2"),
        *("mv conf c2", "git mv conf c2", "rm -rf db", "mv db d2", "git rm -r db", "rm -rf *"),
        *("find . -name '*.sql' -delete", "cp -r other/. db", "chmod -R 600 db", "git clean -fd"),
        *("git clean -fdx src", "git stash", "git stash -u -- db", "git reset --hard"),
        *("git checkout .", "git restore conf", "git commit -av --dry-run", "git reset -p"),
        *("for f in conf/*; do cat $f; done", 'for d in lib db; do rm -r "$d"; done'),
        *("f=conf; cat $f/keys.yml", "cat conf/{{keys,x}}.yml", 'rm -rf "$PWD/db"', "gzip -r db"),
        *("rm db/migrations/[0-9].sql", "for f in db/*/*; do echo > $f; done", "mv -t lib db"),
        *("grep -rl one db | xargs sed -i s/a/b/", "git grep -l one db | xargs rm"),
        *("git diff --name-only | xargs cat", "rg --files | xargs cat", "rsync -a other/ db"),
        *("rsync -a --delete lib/ db/", "cp -rt db other/migrations", "pushd conf; cat keys.yml"),
        "git diff-tree -p --root HEAD~1",
    ],
)
def test_a_command_that_reaches_a_guarded_file_is_stopped(repository, command):
    command = command.format(blob=repository.blob)

    assert repository.outcome(command, mode="full", deny=RULES) == "deny"


@pytest.mark.parametrize(
    "command",
    [
        *(
            "git diff lib",
            "git diff -- . ':!conf/keys.yml'",
            "git diff --stat",
            "git diff --cached",
        ),
        *("git show", "git log", "git log -p -1", "git log --stat", "git status", "git grep two"),
        *("git show HEAD:lib/c.py", "git blame lib/c.py", "git add -A", "git commit -m 'a: b'"),
        *("git checkout -b x", "git checkout lib", "git stash -- lib", "git stash list"),
        *("git restore --staged .", "git clean -n", "git clean -fd lib", "git rm -r --cached db"),
        *("for f in lib/*; do cat $f; done", "for f in conf/*; do echo $f; done", "cat $unknown"),
        *("grep -rl x lib | xargs sed -i s/a/b/", "grep -rl x db | xargs cat", "rsync -a lib/ db"),
        *("rg --files", "git diff --name-only", "mv -t db lib", "echo " + "{a,b}" * 40),
        *("grep -r x lib", "grep -r --include='*.py' x .", "grep -r conf lib", "rg x src", "ls -R"),
        *("grep -r --exclude-dir=conf --exclude=.env x .", "grep -r x db", "rg -g '*.py' x"),
        *("find . -name '*.py' | xargs grep x", "find . -name '*.pyc' -delete", "find . | wc -l"),
        *(
            "find . -type f | xargs wc -l",
            "rm -rf lib",
            "mv a.py db",
            "cp -r lib db",
            "cp -r db d2",
        ),
    ],
)
def test_an_ordinary_command_beside_it_runs(repository, command):
    assert repository.outcome(command, mode="full", deny=RULES) == "outside"


@pytest.mark.parametrize("mode", ["plan", "ask", "auto"])
def test_the_sandbox_covers_a_search_but_not_git(repository, mode):
    assert repository.outcome("grep -r x .", mode=mode, deny=RULES) == "allow"
    assert repository.outcome("grep -r x .", mode=mode, deny=RULES, backend="landlock") == "deny"
    assert repository.outcome("grep -r x .", mode=mode, ask=RULES) == "ask"
    assert repository.outcome("grep -r x lib", mode=mode, ask=RULES) == "allow"
    assert "show conf/keys.yml" in repository.decide("git diff", mode=mode, deny=RULES).reason


def test_what_needs_the_cover_cannot_leave_the_sandbox(repository):
    assert repository.decide("tar cf a.tar conf", deny=RULES).sandbox == "inside"
    assert repository.outcome("tar cf a.tar conf", unsandboxed=True, deny=RULES) == "deny"


def test_a_search_is_asked_when_there_are_too_many_files_to_check(bench, monkeypatch):
    monkeypatch.setattr(covering, "MOST_ENTRIES", 3)

    assert "too many files" in bench.decide("grep -r x .", mode="auto", deny=["Read(*.x)"]).reason
