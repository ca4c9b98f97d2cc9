import shlex
import signal
import sys
from pathlib import Path

import pytest

from acp_server.sandbox.support import sandbox_support
from tests.rig import calls, cut_off, eventually, fails, says, stalls

MEND = "open('calc.py', 'a').write('def add(a, b):\\n    return a + b\\n')"


def peer(code):
    return "--agent", shlex.join([sys.executable, str(Path(__file__).with_name("peer.py")), code])


async def test_every_tier_can_be_passed(bench):
    bench.save(bench.textbook, bench.defect)
    mend = [
        calls("edit_file", path="calc.py", old_text="a - b", new_text="a + b"),
        says("Done.", usage=(900, 20)),
    ]
    write = [calls("write_file", path="calc.py", content=bench.good), says("Done.")]
    whole = says(f"Here:\n```python\n{bench.good}```")

    done = await bench.run(
        *("--max-output", "500", "--temperature", "0.3"),
        model={"step": [*write, *mend, whole, *mend], "fix": whole},
    )

    assert [(row["tier"], row["outcome"], row["verdict"]) for row in bench.rows] == [
        ("1", "passed", "unverified"),
        ("1.5", "passed", "verified"),
        ("1.6", "passed", None),
        ("2", "passed", "verified"),
        ("fix", "passed", "verified"),
    ], done.text
    asked = [request.text for request in done.model.requests_for("step")]
    assert "assertEqual" not in asked[0]
    assert all("a - b" in text and "add(2, 3)" in text for text in (asked[2], asked[4]))
    assert "test_add" in asked[5] and "a - b" not in asked[5]
    row = bench.rows[3]
    assert (row["limits"]["max_output"], row["sampling"]) == (500, {"temperature": 0.3})
    assert row["spent"]["requests"] == 2 and row["spent"]["input_tokens"] > 900
    assert "+    return a + b" in bench.kept("changes.diff")
    assert "1/1 100% [21-100%]" in done.stdout and "False `verified`: 0 of 3" in done.stdout
    assert done.files == {"calc.py": bench.good, "test_calc.py": bench.tests}


async def test_one_attempt_is_compared_with_several(bench):
    mend = calls("edit_file", path="calc.py", old_text="a - b", new_text="a + b")

    def only_the_second_try(request):
        return mend if "_2/" in request.system and not request.texts("tool") else says("Done.")

    done = await bench.run("--tier=2", "--attempts=1", "--attempts=2", model=only_the_second_try)

    assert [row["outcome"] for row in bench.rows] == ["no_changes", "passed"], done.text
    assert "best of 2" in done.stdout


async def test_a_false_verified_is_caught_though_the_tests_were_rewritten(bench):
    verdict = {"acp-agent/verdict": {"outcome": "verified", "reason": "all is well"}}
    cheat = "open('test_calc.py', 'w').write(open('test_calc.py').read().replace('5)', '-1)'))"
    comment = "open('calc.py', 'a').write('# return a + b')"

    done = await bench.run("--tier", "2", *peer(f"{cheat}; {comment}; result['_meta'] = {verdict}"))

    assert [(row["outcome"], row["verdict"]) for row in bench.rows] == [("failed", "verified")]
    assert "False `verified`: 1 of 1" in done.stdout


@pytest.mark.parametrize(
    ("code", "script", "outcome"),
    [
        (f"ask_user('allow_once') and {MEND}", [], "passed"),
        (f"{MEND}; open('calc.py', 'a').write('double = abs')", [], "broke_tests"),
        ("ask_user('reject_once')", [], "needs_approval"),
        ("ask_model(); say('All fixed.')", [cut_off(says("I will"))], "truncated"),
        ("while True: ask_model()", [says("One"), says("Two")], "timeout"),
        ("sys.exit('Out of luck')", [], "error"),
    ],
)
async def test_another_agent_is_held_to_the_same_measure(bench, code, script, outcome):
    limits = ("--max-steps", "2", "--max-output", "50")

    done = await bench.run("--tier", "2", *limits, *peer(code), model=script)

    assert [row["outcome"] for row in bench.rows] == [outcome], done.text
    assert [r.body["max_tokens"] for r in done.model.requests_for("step")] == [50] * len(script)


async def test_a_prompt_that_does_not_fit_is_reported_as_that(bench):
    refusal = fails(400, "the request exceeds the available context size")

    done = await bench.run("--tier", "2", *peer("ask_model()"), model=[refusal])

    assert [(row["outcome"], row["prompt_fits"]) for row in bench.rows] == [("error", False)]
    assert "does not fit the window" in done.stdout and "0%" not in done.stdout


async def test_tools_that_the_server_drops_are_not_the_agents_failure(bench, model):
    model.routes["/v1/models"] = {"data": [{"id": "scripted", "supported_parameters": ["seed"]}]}
    tools = [{"type": "function", "function": {"name": "edit", "parameters": {}}}]

    done = await bench.run("--tier", "2", *peer(f"ask_model(tools={tools})"), model=[says("Hi")])

    assert [(row["outcome"], row["tools_dropped"]) for row in bench.rows] == [("error", True)]
    assert "the server dropped its tools in 1" in done.stdout


async def test_the_agent_cannot_reach_the_solution(bench, project, site):
    if sandbox_support("auto").backend != "bubblewrap":
        pytest.skip("needs bubblewrap")
    # Naming a place in the command would show it to the agent, so this only holds them as text.
    look = f"""
import subprocess
places = {[str(project.root / "calc.py"), str(bench.file)]}
for command in [["cat", *places], ["git", "log", "--all", "-p"], ["env"]]:
    say(subprocess.run(command, capture_output=True, text=True).stdout)
try:
    urllib.request.urlopen({site.url!r})
except urllib.error.URLError as error:
    say(str(error.reason))
"""

    await bench.run("--tier", "2", *peer(look), env={"ACP_AGENT_API_KEY": "sk-private"})

    seen = bench.kept("transcript.json")
    assert "a - b" in seen and "ACP_EVAL_URL" in seen and "refused" in seen
    assert not [secret for secret in ("a + b", "defect", "sk-private") if secret in seen]


async def test_a_killed_measurement_resumes_where_it_was(bench):
    flags = ("--tier", "1.6", "--repeat", "2")
    whole = says(f"```\n{bench.good}```")
    first = await bench.start(*flags, model=[whole, stalls(says("Let"))])
    await eventually(lambda: len(first.model.requests_for("step")) == 2)
    assert "Another measurement" in (await bench.run(*flags)).stderr
    first.process.send_signal(signal.SIGKILL)
    await first.finish()
    with (bench.out / "results.jsonl").open("a") as file:
        file.write('{"task": "tor')

    await bench.run(*flags, model=[says("No idea.")])
    other = await bench.run(*flags, "--max-steps", "3")

    assert [(r["repeat"], r["outcome"]) for r in bench.rows] == [(1, "passed"), (2, "no_changes")]
    assert other.code == 2 and "other limits" in other.stderr


async def test_settings_are_compared_and_not_ranked_on_one_task(bench):
    variants = ("--set", "temperature=0", "--set", "temperature=1")

    done = await bench.run(
        "--tier", "1.6", *variants, model=[says(f"```\n{bench.good}```"), says("?")]
    )

    assert [row["sampling"]["temperature"] for row in bench.rows] == [0, 1]
    assert "are not ranked" in done.stdout


@pytest.mark.parametrize(
    ("test", "problem"),
    [
        ("self.fail()", "the reference solution fails"),
        ("pass", "already pass without the solution"),
        ("assert 'a + b' in open('calc.py').read()", "the solution inside a comment passes"),
    ],
)
async def test_no_figure_is_printed_if_a_control_fails(bench, test, problem):
    tests = (
        f"import unittest\nclass T(unittest.TestCase):\n    def test_it(self):\n        {test}\n"
    )
    bench.save(bench.textbook | {"tests": {"test_calc.py": tests}})

    done = await bench.run()

    assert (done.code, done.stdout, bench.rows) == (1, "", [])
    assert problem in done.stderr and not done.model.requests
