import json
import os
import subprocess
import sys

import pytest

from acp_server.verify.discovery import configured_suite, discover, project_environment
from tests.rig import needs

TEST = {"tests/test_a.py": ""}


def npm(script, folder=""):
    return {f"{folder}package.json": json.dumps({"scripts": {"test": script}})}


def ci(*commands):
    steps = "".join(f"      - run: {command}\r\n" for command in commands)
    return {".github/workflows/ci.yml": f"\ufeffjobs:\r\n  a:\r\n    steps:\r\n{steps}"}


def package(name, *needs, **more):
    manifest = {"name": name, "dependencies": dict.fromkeys(needs, "workspace:*")}
    scripts = {"test": "jest", "build": "tsc"}
    return {f"{name}/package.json": json.dumps(manifest | {"scripts": scripts} | more)}


def crate(name, *needs):
    lines = "".join(f'{need} = {{ path = "../{need}" }}\n' for need in needs)
    return {f"{name}/Cargo.toml": f'[package]\nname = "{name}"\n[dependencies]\n{lines}'}


def python(name, *needs):
    manifest = f'[project]\nname = "{name}"\ndependencies = {json.dumps(needs)}'
    return {f"{name}/pyproject.toml": manifest, f"{name}/test_a.py": ""}


DJANGO = "unittest: python3 -m django test --noinput --settings="
CMAKE = {"CMakeLists.txt": "enable_testing()", "Makefile": "test:\n"}
TOX = {f".tox/py311/{name}": "" for name in ("bin/python", "bin/pytest")}
COPIED = {"src/a/__init__.py": "", ".tox/py311/lib/python3.11/site-packages/a/__init__.py": ""}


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
        (TEST | {"manage.py": "import django"}, [], ["unittest: python3 manage.py test --noinput"]),
        (TEST | {"tests/settings.py": "INSTALLED_APPS = []"}, [], [f"{DJANGO}tests.settings"]),
        (TEST | ci("django-admin test --settings=a.b"), [], [f"{DJANGO}a.b"]),
        (TEST | ci("pytest -m fast --ds=a --ignore=b"), [], ["pytest: python3 -m pytest --ds=a"]),
        (TEST | TOX | COPIED, [], ["pytest: PYTHONPATH=src .tox/py311/bin/python -m pytest"]),
        (npm("xo && ava") | {"pnpm-lock.yaml": ""}, [], ["ava: pnpm test"]),
        (npm("mocha") | {"yarn.lock": ""}, [], ["mocha: npm test"]),  # yarn is not installed.
        (
            {"package.json": '{"scripts": {"unit": "c8 mocha", "lint": "xo"}}'}
            | ci("npm run lint", "npm run unit"),
            [],
            ["mocha: npm run unit"],
        ),
        ({"go.mod": ""} | ci("go test -tags db ./..."), [], ["go: go test -tags db ./..."]),
        ({"go.mod": ""} | ci("go test -tags db ./...", "go test ."), [], ["go: go test ./..."]),
        (
            CMAKE | {"build/dev/CMakeCache.txt": "", "build/dev/CTestTestfile.cmake": ""},
            ["a.c"],
            ["ctest: cmake --build build/dev && ctest --test-dir build/dev"],
        ),
        (
            {"pom.xml": "<modules>", "a/pom.xml": "", "mvnw": ""},
            ["a/A.java"],
            ["maven: ./mvnw test"],
        ),
        ({"settings.gradle": "", "a/build.gradle": ""}, ["a/A.kt"], ["gradle: gradle test"]),
        ({"Gemfile": "", ".rspec": ""}, ["a.rb"], ["ruby: bundle exec rspec"]),
        ({"phpunit.xml.dist": "", "vendor/bin/phpunit": ""}, [], ["phpunit: vendor/bin/phpunit"]),
        ({"A.sln": '"A/A.csproj"'}, ["A/B.cs"], ["dotnet: dotnet test A.sln"]),
        ({"A.sln": '"A/A.vcxproj"'}, ["A.sln"], []),
        ({"run_tests.sh": ""} | ci("./run_tests.sh"), ["a.lua"], ["plain: ./run_tests.sh"]),
        (
            package("a", main="dist/a.js") | package("b", "a") | package("c", "b") | package("d"),
            ["a/a.ts"],
            [
                "jest: cd a && npm test",
                "jest: cd b && (cd ../a && npm run build) && npm test",
                "jest: cd c && (cd ../a && npm run build) && npm test",
            ],
        ),
        (
            package("a", main="dist/a.js") | package("b", "a"),
            ["b/b.ts"],
            ["jest: cd b && npm test"],
        ),
        (
            package("a", "b") | package("b", "a"),
            ["a/a.ts"],
            ["jest: cd a && npm test", "jest: cd b && npm test"],
        ),
        (
            crate("a") | crate("b", "a") | crate("c") | crate("fuzz", "a") | {"b/b.rs": "#[test]"},
            ["a/src/lib.rs"],
            ["cargo: cd a && cargo test", "cargo: cd b && cargo test"],
        ),
        (
            {"a/go.mod": "module x/a", "go.work": "", "b/b_test.go": ""}
            | {f"{name}/go.mod": f"module x/{name}\nrequire x/a v1.0.0" for name in ("b", "demo")},
            ["a/a.go"],
            ["go: cd a && go test ./...", "go: cd b && go test ./..."],
        ),
        (
            python("my_a") | python("b", "My-A>=1") | python("c", "my-a-plugin"),
            ["my_a/a.py"],
            [f"unittest: cd {name} && python3 -m unittest" for name in ("my_a", "b")],
        ),
    ],
)
def test_suites_are_found(project, monkeypatch, files, changed, found):
    project.install("uv", "exit 1")
    project.install("pnpm", "exit 1")
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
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


MANIFEST = """\
[project]
name = "My_Calc"
version = "1"
requires-python = ">=3.11"
[tool.hatch.envs.default]
skip-install = true
"""


@pytest.mark.parametrize(
    "making",
    [
        pytest.param("poetry run python", marks=needs("poetry")),
        pytest.param("hatch run python", marks=needs("hatch")),
        pytest.param("pdm config venv.in_project false; pdm run python", marks=needs("pdm")),
    ],
)
def test_an_environment_outside_the_project_is_found(project, monkeypatch, tmp_path, making):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys._base_executable)}:{os.environ['PATH']}")
    for name in [name for name in os.environ if name.startswith(("XDG_", "VIRTUAL_ENV", "CONDA"))]:
        monkeypatch.delenv(name)
    project.write(TEST | {"pyproject.toml": MANIFEST})
    command = f"{making} -c 'import sys; print(sys.prefix)'"
    made = subprocess.check_output(command, shell=True, cwd=project.root, text=True).split()[-1]

    found = project_environment(project.root)
    assert made.startswith(os.environ["HOME"])
    assert (found.variables, found.check) == (
        {"VIRTUAL_ENV": made},
        f"{made}/bin/python -m unittest",
    )


def test_a_conda_environment_is_found_by_its_name(project, monkeypatch):
    monkeypatch.setenv("HOME", str(project.root))
    prefix = project.root / ".envs/calc"
    project.write({".envs/calc/bin/python": "", ".envs/calc/conda-meta/history": ""})
    project.write(
        {"environment.yml": "name: calc\r\n", ".conda/environments.txt": f"/a\n{prefix}\n"}
    )

    found = project_environment(project.root)
    assert (found.path, found.package_managers) == ((prefix / "bin",), ("conda",))
    assert found.variables == {"CONDA_PREFIX": str(prefix)}
