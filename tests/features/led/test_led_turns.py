"""Led turns through the real process, with real test runners."""

from acp_server.core.text import fenced
from tests.rig import calls, cut_off, says
from tests.rig.support import needs

SHOP = '''\
"""A shop."""

RATES = {"eur": 1}


def total(prices):
    """The sum of the prices."""
    return sum(prices)


def cheapest(prices):
    """The lowest price."""
    return min(prices)  # Not sorted.
'''
TESTS = """\
import unittest

from shop import cheapest, total


class Shop(unittest.TestCase):
    def test_prices(self):
        self.assertEqual((total([1, 2]), cheapest([2, 1])), (3, 1))
"""
FILES = {"shop.py": SHOP, "test_shop.py": TESTS}
SMALL = {"ACP_AGENT_CHECK": "python -m unittest", "ACP_AGENT_MODEL": "tiny-3b"}
EMPTY = "cheapest([]) crashes. It should give 0."
MENDED = SHOP.replace("min(prices)  # Not sorted.", "min(prices, default=0)")


def code(text):
    return says(fenced(text, "python"))


def cheapest(body):
    return code(f"def cheapest(prices):\n    {body}")


def script(label, *samples, examples="assert cheapest([]) == 0"):
    drawn = list(samples) if len(samples) > 1 else samples[0]
    return {"plan": says(label), "code": drawn, "examples": code(examples)}


async def test_a_small_model_is_led_and_the_evidence_picks_among_its_samples(scenario):
    samples = [
        cheapest("return min(prices)"),
        cheapest("return 0"),
        cheapest("return min(prices, default=None)"),
        cut_off(says("```python\ndef cheapest(prices):")),
        cheapest("return lowest(prices)"),
        *[cheapest("return min(prices, default=0)")] * 4,
    ]
    run = await scenario(
        files=FILES,
        prompt=EMPTY,
        model=script("change cheapest", *samples),
        permissions=["allow_once"] * 3,
        env=SMALL,
    )

    assert run.files == FILES | {"shop.py": MENDED}
    assert "Changed cheapest in shop.py." in run.text
    for fate in ("changed nothing", "failed a test", "met 0 of 1", "cut off", "`lowest`", "met 1"):
        assert fate in str(run.updates)
    first, *_, last = run.model.requests_for("code")
    assert ("def total" in first.text, first.tools) == (False, [])
    assert "`assert cheapest([]) == 0` fails: it gets None" in last.text

    await run.prompt("/undo")
    assert run.files == FILES


async def test_a_follow_up_keeps_its_place_and_a_question_is_answered_from_the_code(scenario):
    mean = "def mean(prices):\n    return fsum(prices) / len(prices)"
    run = await scenario(
        files=FILES,
        prompt="Add mean(prices), the sum divided by the count.",
        model=script("function mean", code(mean), examples="assert mean([1, 3]) == 2"),
        mode="full",
        env=SMALL,
    )
    assert run.outcome == "unverified"
    assert '"""A shop."""\n\nfrom math import fsum\n\nRATES' in run.files["shop.py"]

    guarded = mean.replace("len(prices)", "max(len(prices), 1)")
    await run.prompt("Now also without any.", model=script("change", code(guarded)))
    assert guarded in run.files["shop.py"]
    assert "Done already: Add mean" in run.model.requests_for("code")[-1].text

    answer = {"plan": says("question cheapest"), "answer": says("The lowest.")}
    await run.prompt("Was macht `cheapest`?", model=answer)
    assert run.text.startswith("The lowest.\n\nThe model was shown `cheapest` (shop.py:")
    assert "min(prices)" in run.model.requests_for("answer")[-1].text


async def test_the_user_is_asked_where_and_a_parked_turn_draws_only_once(cli):
    model = script("change", cheapest("return min(prices, default=0)"))
    done = await cli(
        "run", "Make it robust", "--output", "json", files=FILES, model=model, env=SMALL
    )
    assert (done.code, "cheapest (shop.py)" in done.stdout) == (3, True)

    session = done.json["session_id"]
    done = await cli("resume", session, "--option", "shop.py:cheapest", model=model)
    for _ in range(2):  # The checks, and then the diff.
        assert (done.code, done.files) == (3, FILES)
        done = await cli("resume", session, "--approve", model=model if not _ else {})

    assert done.files["shop.py"] == MENDED


async def test_a_rename_needs_no_code_from_the_model_and_stops_at_a_refusal(scenario):
    model = {"plan": says("rename total sum_up")}
    run = await scenario(
        files=FILES, prompt="total → sum_up", model=model, permissions=["reject_once"], env=SMALL
    )
    assert (run.outcome, run.files) == ("no_changes", FILES)
    assert "shop.py was not changed. The user rejected" in run.text

    await run.prompt("total → sum_up", model=model, permissions=["allow_once"] * 3)
    assert run.files == {name: text.replace("total", "sum_up") for name, text in FILES.items()}


async def test_a_request_to_make_a_test_pass_runs_fix(cli):
    files = FILES | {"shop.py": SHOP.replace("min(prices)", "max(prices)")}
    model = {"plan": says("pass test_prices"), "fix": cheapest("return min(prices)")}
    done = await cli(
        "run", "Make test_prices pass", files=files, model=model, mode="full", env=SMALL
    )

    assert (done.code, "min(prices)" in done.files["shop.py"]) == (0, True)


async def test_declined_checks_run_no_sample(scenario):
    ran = "open('ran', 'w'); return min(prices, default=0)"
    run = await scenario(
        files=FILES,
        prompt=EMPTY,
        model={"plan": says("change cheapest"), "code": cheapest(ran)},
        permissions=["reject_once", "allow_once"],
        env=SMALL,
    )

    assert (run.outcome, ran in run.files["shop.py"]) == ("unverified", True)
    assert "Sample 1 fitted" in str(run.updates)


async def test_other_work_and_the_setting_leave_the_turn_to_the_model(cli, project):
    steps = [calls("write_file", path="a.txt", content="a"), says("Done.")]
    model = {"plan": says("other"), "step": steps}
    done = await cli("run", "Take a note", files=FILES, model=model, mode="full", env=SMALL)
    assert done.files["a.txt"] == "a"

    done = await cli("ask", "What is total?", model=[says("A sum.")], settings='lead = "model"')
    assert "A sum." in done.stdout


async def test_a_file_that_may_not_be_read_is_neither_shown_nor_replaced(cli):
    files = FILES | {"vault.py": "def unlock():\n    return 'secret'\n"}
    settings = '[permissions]\ndeny = ["Read(vault.py)"]'
    model = {"plan": says("question unlock"), "answer": says("No idea."), "step": says("No idea.")}
    done = await cli(
        "ask", "What does `unlock` do?", files=files, model=model, settings=settings, env=SMALL
    )

    assert "No idea." in done.stdout
    assert not any("secret" in request.text for request in done.model.requests_for("answer"))


@needs("node")
async def test_in_javascript_the_requests_own_example_picks_the_sample(cli):
    source = "function half(n) {\n  return n / 2;\n}\n\nmodule.exports = { half };\n"
    bodies = ("Math.ceil(n / 2)", "n.half()", "Math.floor(n / 2)", "n / 3", "n / 4")
    samples = [says(fenced(f"function half(n) {{\n  return {x};\n}}", "js")) for x in bodies]
    model = {"plan": says("edit half"), "code": samples}
    words = "half(3) gives 1.5, but it should give 1. Avoid process.exit(1)."
    done = await cli("run", words, files={"half.js": source}, model=model, mode="full", env=SMALL)

    assert done.files == {"half.js": source.replace("n / 2", "Math.floor(n / 2)")}
    assert not done.model.requests_for("examples")


async def test_an_error_that_was_asked_for_outweighs_the_models_assert(cli):
    refusing = "if not prices:\n        raise LookupError('none')\n    return min(prices)"
    model = script("edit cheapest", cheapest(refusing))
    words = "cheapest should raise LookupError without prices."
    done = await cli("run", words, files=FILES, model=model, mode="full", env=SMALL)

    assert "LookupError" in done.files["shop.py"]
    assert len(done.model.requests_for("code")) == 1


async def test_a_table_is_tried_with_the_tests_of_the_code_that_uses_it(cli):
    files = FILES | {"shop.py": SHOP.replace("sum(prices)", 'sum(prices) * RATES["eur"]')}
    samples = [code('RATES = {"eur": 2, "yen": 9}'), *[code('RATES = {"yen": 9}')] * 4]
    model = {"plan": says("edit RATES"), "code": samples}
    done = await cli("run", "Add yen to RATES.", files=files, model=model, mode="full", env=SMALL)

    assert 'RATES = {"eur": 1, "yen": 9}' in done.files["shop.py"]


async def test_a_call_of_a_class_points_to_its_constructor(cli):
    box = "class Box:\n    def __init__(self, n):\n        self.n = n\n\n"
    box += "    def get(self):\n        pass\n"
    sample = code("def __init__(self, n):\n    self.n = n or 1")
    model = script("edit Box", sample, examples="assert Box(0).n == 1")
    words = "Box(0) is accepted, and then get() dies."
    done = await cli("run", words, files={"box.py": box}, model=model, mode="full", env=SMALL)

    assert done.files["box.py"] == box.replace("= n", "= n or 1")


@needs("go")
async def test_in_go_the_compiler_throws_samples_out(cli):
    source = "package shop\n\ntype Cart struct {\n\tItems []string\n}\n"
    files = {"go.mod": "module shop\n\ngo 1.20\n", "shop.go": source}
    method = 'func (c Cart) Label() string {\n\treturn strings.Join(c.%s, ", ")\n}'
    samples = [
        says(fenced(method % field, "go"))
        for field in ("Names", "Names", "Items", "Names", "Items")
    ]
    model = {"plan": says("method Label"), "code": samples}
    quick = 'mode = "full"\n[checks]\nevidence = false'
    done = await cli(
        "run", "Add Label to Cart", "--model", "tiny-3b", files=files, model=model, settings=quick
    )

    assert done.files["shop.go"].endswith(f"}}\n\n{method % 'Items'}\n")
    assert 'package shop\n\nimport "strings"\n\ntype' in done.files["shop.go"]


async def test_each_of_several_attempts_is_led_and_runs_its_examples(cli):
    model = script("change cheapest", cheapest("return min(prices, default=0)"))
    words = "run", "--attempts", "2", "--mode", "auto", EMPTY
    done = await cli(*words, files=FILES, model=model, env=SMALL)

    assert done.files["shop.py"] == MENDED, done.text
    assert "may be wrong" not in done.text
