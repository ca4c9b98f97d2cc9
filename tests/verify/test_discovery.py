import json

import pytest

from acp_server.verify.discovery import configured_suite, discover

TEST = {"tests/test_a.py": ""}


def npm(script, folder=""):
    return {f"{folder}package.json": json.dumps({"scripts": {"test": script}})}


@pytest.mark.parametrize(
    ("files", "changed", "found"),
    [
        ({"a.py": ""}, ["a.py"], []),
        (TEST, ["a.py"], ["unittest: python3 -m unittest"]),
        (TEST | {"conftest.py": ""}, [], ["pytest: python3 -m pytest"]),
        (
            TEST | {"uv.lock": "", "tox.ini": "pytest"},
            [],
            ["pytest: uv run --frozen python -m pytest"],
        ),
        (
            {".venv/bin/python": "", ".venv/bin/pytest": "", "a/setup.py": "", "a/test_a.py": ""},
            ["a/src/a.py"],
            ["pytest: cd a && ../.venv/bin/python -m pytest"],
        ),
        (npm("tsc && vitest run"), ["a.ts"], ["vitest: npm test"]),
        (npm("NODE_ENV=test jest --coverage"), ["a.css"], ["jest: npm test"]),
        (npm("jest && eslint ."), [], ["jest: npm test"]),
        (npm('echo "Error: no test specified" && exit 1'), [], []),
        ({"package.json": "[1"}, [], []),
        (npm("jest") | {"Makefile": "test: all\n"}, ["a.py"], ["plain: make test"]),
        ({"Makefile": "test := 1\nlatest:\n"}, [], []),
        ({"Cargo.toml": "[workspace]"}, ["a.rs"], ["cargo: cargo test --workspace"]),
        (
            npm("jest", "my web/") | {"api/go.mod": ""},
            ["my web/a.js"],
            ["jest: cd 'my web' && npm test"],
        ),
        (
            npm("node --test", "apps/web/") | {"apps/api/go.mod": ""},
            [],
            ["go: cd apps/api && go test ./...", "node: cd apps/web && npm test"],
        ),
    ],
)
def test_suites_are_found(project, monkeypatch, files, changed, found):
    project.install("uv", "exit 1")
    monkeypatch.setenv("PATH", project.env["PATH"].split(":")[0])
    project.write(files)
    suites = discover(project.root, changed).suites
    assert [f"{suite.runner}: {suite.typed}" for suite in suites] == found


@pytest.mark.parametrize(
    ("command", "runner"),
    [
        ("pytest -q tests", "pytest"),
        ("uv run pytest", "pytest"),
        (".venv/bin/python -m unittest discover -s t", "unittest"),
        ("go test -race ./...", "go"),
        ("ruff check && pytest", "plain"),
        ("pytest | tail", "plain"),
        ("PYTHONPATH=src pytest", "pytest"),
        ("pytest-watch", "plain"),
    ],
)
def test_a_configured_command_gets_its_runner_only_if_flags_can_be_added(tmp_path, command, runner):
    assert configured_suite(tmp_path, command).runner == runner
