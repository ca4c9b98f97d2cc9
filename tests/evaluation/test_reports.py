import shutil

import pytest

from acp_server.evaluation import figures
from acp_server.evaluation.page import page
from acp_server.evaluation.results import Limits, Row, RunResult, RunUsage, TranscriptEntry
from tests.rig import needs


def row(task, outcome, **more):
    fields = {"tier": "2", "reason": "", "subject": "A", "run": "r", "limits": Limits(1, 1, 1)}
    return Row(task=str(task), outcome=outcome, **fields | more)


def rows(passed, failed, subject="A"):
    outcomes = ["passed"] * passed + ["failed"] * failed
    return [row(task, outcome, subject=subject) for task, outcome in enumerate(outcomes)]


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        (rows(0, 10), "0/10 0% [0-28%]"),
        (rows(5, 5), "5/10 50% [24-76%]"),
        (rows(5, 5) * 10, "50/100 50% [24-76%]"),
        (rows(81, 182), "81/263 31% [26-37%]"),
        ([], "-"),
    ],
)
def test_the_interval_is_wilsons_over_tasks(given, shown):
    assert str(figures.pass_rate(given)) == shown


def test_a_run_that_was_stopped_is_not_a_finished_one():
    spent = RunUsage(1, 100, 20, (80, 2), (19, 10))
    given = [row(1, "passed", changed=("a",), spent=spent), row(2, "truncated")]

    (group,) = figures.groups_of(given)

    rates = ("1/2 50% [9-91%]", "1/1 100% [21-100%]", "1/2")
    assert group.cells() == ("A", "2", *rates, "50/10", "40.0/1.9", "1 passed, 1 truncated")


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (rows(3, 1) + rows(0, 4, "B"), "A and B are not ranked"),
        (rows(1, 19) + rows(19, 1, "B"), "B is ahead of A"),
        (rows(2, 90) + rows(2, 0, "B"), "on 2 shared tasks: A and B are not ranked"),
    ],
)
def test_only_what_the_intervals_separate_is_ranked(given, words):
    assert words in figures.table(given)


@needs("chromium")
def test_the_page_loads_nothing_and_shows_model_text_as_text(tmp_path):
    from playwright.sync_api import sync_playwright

    markup = '</pre></svg><img src="x.png"><script>document.title = "run"</script>'
    one = row(markup, "failed", subject=markup, reason=markup, verdict="verified")
    file = tmp_path / "report.html"
    file.write_text(page([RunResult(one, (TranscriptEntry("agent", markup),), markup)]))

    with sync_playwright() as playwright:
        closed = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=closed)
        tab, asked = browser.new_page(), []
        tab.on("request", lambda request: asked.append(request.url))
        tab.goto(file.as_uri())
        tab.click("summary")

        assert tab.locator("pre").all_inner_texts()[:2] == [markup, markup]
        assert tab.locator("img, script").count() == 0
        assert tab.locator("svg circle").is_visible()
        assert asked == [file.as_uri()]
