import pytest

from acp_server.core.model import ToolSpec
from acp_server.tools.find_tools import best_matches, catalogue
from tests.rig import calls, says

CORE = ["read_file", "write_file", "edit_file", "grep", "shell", "todo"]


async def test_a_small_window_gets_six_tools_in_a_tiny_request(scenario, model):
    model.window = 16_384
    run = await scenario(prompt="Hi", model=[says("Hello.")])

    assert sorted(model.last_request.tools) == sorted([*CORE, "find_tools"])
    # The tests' own folder has a long name, where a user's has about 30 characters.
    assert len(model.last_request.data) - len(str(run.root)) + 30 < 2500


async def test_a_larger_window_gets_the_ordinary_request(scenario, model):
    model.window = 16_385
    await scenario(prompt="Hi", model=[says("Hello.")])

    assert "list_files" in model.last_request.tools
    assert len(model.last_request.data) < 8000


async def test_a_tool_is_found_and_stays_loaded_in_a_later_process(scenario):
    compact = 'profile = "compact"'
    run = await scenario(
        settings=compact,
        prompt="Look around",
        model=[calls("find_tools", query="list the files in a folder"), says("Found.")],
    )
    first, second = run.model.requests
    assert "list_files" not in first.tools
    assert "list_files" in second.tools
    assert second.tools[: len(first.tools)] == first.tools
    await run.editor.kill()

    await scenario(settings=compact, load=run.id, prompt="More", model=[says("Yes.")])
    assert run.model.last_request.tools == second.tools


async def test_a_tool_that_was_left_out_still_runs(scenario):
    run = await scenario(
        settings='profile = "compact"',
        files={"a.txt": ""},
        prompt="Look around",
        model=[calls("list_files"), says("One file.")],
    )

    assert run.model.last_tool_result == "a.txt"
    assert run.model.last_request.tools[-1] == "list_files"


async def test_a_search_does_not_bring_back_what_the_mode_hides(scenario):
    run = await scenario(
        settings='profile = "compact"',
        mode="plan",
        prompt="Edit it",
        model=[calls("find_tools", query="write_file"), says("I cannot.")],
    )

    assert "write_file" not in run.model.last_request.tools
    assert "write_file" not in run.model.last_tool_result


SPECS = [
    ToolSpec("mcp__git__createIssue", "Open an issue in a repository.", {}),
    ToolSpec("mcp__git__list_issues", "List the issues of a repository.", {}),
    ToolSpec("mcp__db__query", "Run SQL in a database.", {}),
    ToolSpec("fetch", "Read a web page.", {}),
]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("fetch", ["fetch"]),
        ("fetch, mcp__db__query", ["mcp__db__query", "fetch"]),
        ("create an issue", ["mcp__git__createIssue"]),
        ("issues", ["mcp__git__createIssue", "mcp__git__list_issues"]),
        ("mcp__git__*", ["mcp__git__createIssue", "mcp__git__list_issues"]),
        ("SQL", ["mcp__db__query"]),
        ("weather", []),
        ("", []),
    ],
)
def test_search(query, found):
    assert [spec.name for spec in best_matches(query, SPECS)] == found


def test_the_catalogue_shrinks_to_its_room():
    names = ["fetch", *(f"mcp__git__tool{n}" for n in range(200)), "mcp__db__query"]
    assert catalogue(names[:2], 100) == "fetch, mcp__git__tool0"
    assert catalogue(names, 100) == "fetch, mcp__git__* (200), mcp__db__* (1)"
    assert catalogue(names, 30) == "fetch, mcp__git__* (200) and more"
