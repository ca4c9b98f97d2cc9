import pytest

ECHO = ["Bash(echo *)"]


@pytest.mark.parametrize(
    "command",
    [
        *("echo a && touch b", "echo a || touch b", "echo a; touch b", "echo a | touch b"),
        *("echo a & touch b", "echo a\ntouch b", "echo a |& touch b", "(touch b)", "{ touch b; }"),
        *("echo $(touch b)", "echo `touch b`", 'echo "x $(touch b)"', "echo <(touch b)"),
        *("echo a > b", "echo a >> b", "echo a &> b", "echo a >| b", "echo a >& b", "> b"),
        *(
            "echo a > $x",
            "echo a > /tmp/b",
            "[ a > b ]",
            "echo ${a:-`touch b`}",
            "echo $((x))",
            "echo ${x@P}",
        ),
        *("cat <<E\n`touch b`\nE", "cat <<E\n$(touch b)\nE", "cat <<'E' && touch b\nx\nE"),
        *("x=$(touch b)", "PATH=. echo a", "PATH=.; echo a", "for PATH in .; do ls; done"),
        *("echo() { touch b; }; echo a", "echo 'a", "echo a\r", "echo " + "a" * 10_000),
        *("if true; then touch b; fi", "for x in $(touch b); do :; done", "$x a", "e\\\ncho a"),
    ],
)
def test_every_part_needs_its_own_allowance(bench, command):
    assert bench.outcome(command, allow=ECHO) == "ask"


@pytest.mark.parametrize(
    ("rules", "command", "outcome"),
    [
        ([*ECHO, "Bash(touch *)"], "echo a 2>/dev/null && touch b", "allow"),
        ([*ECHO, "Edit(*.log)"], "echo a > out.log 2>&1", "allow"),
        (["Bash(git *)"], "gitleaks", "ask"),
        (["Bash(git*)"], "gitleaks", "allow"),
        (["Bash(make\N{NO-BREAK SPACE}*)"], "make all", "allow"),
        (["Bash(make *)"], "'make ' all", "ask"),
        (["Bash(make:*)"], "make", "allow"),
        (["Bash(make)"], "make all", "ask"),
        (["Bash(make a)"], "make a > /dev/null b", "ask"),
        (["Bash(git * main)"], "git merge -q main", "allow"),
        (["Bash(make *)"], "CI=1 timeout -k 1 5s nice -n 3 nohup make all", "allow"),
        (["Bash(make *)"], "LD_PRELOAD=x make", "ask"),
        (["Bash(A=1 make *)"], "A=1 make all", "allow"),
        (["Bash(make *)"], "ls | xargs make", "allow"),
        (["Bash(make a)"], "ls | xargs make a", "ask"),
        (["Bash(make *)"], "ls | xargs -n1 make", "ask"),
        (["Bash(make *)"], "cd src && make 2>&1 | tail -5", "allow"),
        (["Bash(find *)"], "find . -delete", "ask"),
        (["Bash(find *)"], r"find . -exec rm {} \;", "ask"),
        (["Bash(find . -delete)"], "find . -delete", "allow"),
        (["Bash(watch *)"], "watch make", "ask"),
        (["Bash(git commit *)"], "git commit -m \"$(cat <<'EOF'\nA `b`\nEOF\n)\"", "allow"),
        (["Bash(touch *)"], "touch ../b", "ask"),
        (["Bash"], "make; rm a.py", "allow"),
        (["Unsandboxed(git commit *)"], "git status && git commit -m x", "outside"),
        (["Unsandboxed(git commit *)"], "git status", "allow"),
        (["Unsandboxed(git commit *)", "Bash(make)"], "make && git commit", "allow"),
        (["Unsandboxed(git commit *)"], 'git commit -m "$(cat ~/.ssh/id)"', "ask"),
    ],
)
def test_allow_rules(bench, rules, command, outcome):
    assert bench.outcome(command, allow=rules) == outcome


@pytest.mark.parametrize(
    "command",
    [
        *("ls -la", "cat a.py | head -3", "grep -rn 'x$' src", "wc -l src/*.py", "echo $HOME"),
        *("git status", "git --no-pager log -3", "git branch -a", "sed -n '1,5p' a.py"),
        *("find . -name '*.py'", "cd src && ls", "sort -u < a.py", "[ -f a.py ] && echo yes"),
        *("grep /api/ a.py", "ls # rm a.py", "ls \\\n  src", 'echo "a $(pwd) b"'),
    ],
)
@pytest.mark.parametrize("mode", ["plan", "ask"])
def test_what_only_reads_runs_unasked(bench, command, mode):
    assert bench.outcome(command, mode=mode) == "allow"


@pytest.mark.parametrize(
    "command",
    [
        *("sort -o b a.py", "sort -ro b a.py", "sort --out=b a.py", "sed -i s/a/b/ a.py"),
        *("sed -n 'w b' a.py", "sed 's/a/b/e' a.py", "find . -delete", "find . -fprint b"),
        *("rg --pre sh x", "git diff --output=b", "git -c core.pager=x log", "git branch -D x"),
        *("git grep -Osh x", "uniq a.py b", "date -s now", "printf -v PATH .", "./ls", "tee b"),
        *("sort $x", "sort {-o,b}", "ls | xargs sort", "git stash", "git tag v1", "tree -o b"),
    ],
)
def test_but_not_with_the_options_that_write_or_execute(bench, command):
    assert bench.outcome(command) == "ask"
    assert bench.outcome(command, mode="plan") == "deny"


def test_a_file_name_cannot_smuggle_an_option_in(bench):
    assert bench.outcome("sort *.py") == "allow"
    (bench.root / "-ob.py").touch()
    assert bench.outcome("sort *.py") == "ask"


@pytest.mark.parametrize(
    "command",
    [
        "cat ../home/notes",
        "cat ~/notes",
        "cat out/notes",
        "cd .. && ls",
        "cat < ~/notes",
        "cd; ls",
        "cd out && ls",
    ],
)
def test_reading_elsewhere_is_asked(bench, command):
    assert bench.outcome(command) == bench.outcome(command, mode="plan") == "ask"


def test_git_is_asked_where_the_repository_would_run_a_program(bench):
    (bench.root / ".git/config").write_text("[core]\n\tfsmonitor = ./x\n")

    assert bench.outcome("git status") == "ask"


@pytest.mark.parametrize(
    "command",
    [
        *("git push", "ls && git push", "echo $(git push)", "A=1 git push", "/bin/git push"),
        *("g'i't  \"push\"", "git -C . push", "sudo -u x git push", "env A=1 git push origin"),
        *("bash -c 'git push'", "eval git push", "ls | xargs -n1 git push", "git >/dev/null push"),
        *("f() { git push; }", "case a in a) git push;; esac", r"find . -exec git push \;"),
    ],
)
@pytest.mark.parametrize("mode", ["ask", "auto", "full"])
def test_a_deny_rule_holds_however_the_command_is_dressed(bench, command, mode):
    decision = bench.decide(command, mode=mode, allow=["Bash"], deny=["Bash(git push *)"])

    assert decision.reason == "the deny rule Bash(git push *) in settings forbids it"


@pytest.mark.parametrize("command", ["$x push", "echo ${a:-`git push`}", "git push"])
def test_an_ask_rule_holds_in_full_mode_and_where_it_cannot_be_checked(bench, command):
    assert bench.decide(command, mode="full", ask=["Bash(git push *)"]).firm


@pytest.mark.parametrize(
    "command",
    [
        *("cat .env", "cat src/../.env", "cat alias", "cat .e*", "cd src; cat .env", "wc < .env"),
        *("cp .env x", "grep --file=.env a.py", "git show HEAD:.env", "echo a > .env", "rm .env"),
    ],
)
def test_a_read_deny_covers_plain_operands(bench, command):
    assert bench.outcome(command, mode="full", deny=["Read(.env)"]) == "deny"


def test_a_search_is_denied_where_nothing_covers_the_denied_files(bench):
    assert bench.outcome("grep -r x .", deny=["Read(.env)"]) == "allow"
    assert bench.outcome("grep -r x .", deny=["Read(.env)"], backend="landlock") == "deny"


@pytest.mark.parametrize(
    "command",
    ["echo a > ../b", "echo a > out/b", "cp a.py ~/", "echo a > .git/hooks/x", "mkdir .claude"],
)
def test_auto_asks_for_a_write_that_leaves_the_workspace_or_is_protected(bench, command):
    assert bench.decide(command, mode="auto").sandbox == "outside"


def test_the_prompt_warns_where_the_sandbox_is_bound_to_fail(bench):
    assert bench.decide("make").reason == ""


def test_auto_runs_anything_else_but_only_in_a_sandbox(bench):
    assert bench.outcome("make > log; echo a > /tmp/scratch", mode="auto") == "allow"
    assert bench.outcome("cd src && make > ../log 2>&1", mode="auto") == "allow"
    assert bench.outcome("cd src && make & echo > ../log", mode="auto") == "ask"
    assert bench.outcome("cd nowhere; make > ../log", mode="auto") == "ask"
    assert bench.outcome("make", mode="auto", unsandboxed=True, allow=["Bash"]) == "ask"
    assert "Install it." in bench.decide("make", mode="auto", backend=None).reason
    assert bench.outcome("make", unsandboxed=True, deny=["Unsandboxed"]) == "deny"


@pytest.mark.parametrize(
    ("command", "rules"),
    [
        ("cd src && pytest -q | tail", ["Bash(pytest *)"]),
        ("git add . && git commit -m 'a b'", ["Git(everyday)"]),
        ("rm -rf build", ["Bash(rm -rf build)"]),
        ("rm *.pyc", [r"Bash(rm \*.pyc)"]),
        ("git push --force", ["Bash(git push --force)"]),
        ("python x.py > log", ["Bash(python x.py)", "Edit(/log)"]),
        ("A=1 make", ["Bash(A=1 make)"]),
    ],
)
def test_always_saves_just_what_the_command_lacks(bench, command, rules):
    decision = bench.decide(command)

    assert list(decision.rules) == rules
    assert bench.outcome(command, allow=rules) == "allow"
    assert bench.outcome(command, allow=decision.outside_rules) == "outside"
    assert bench.outcome("rm -rf src x.pyc", allow=rules) == "ask"
