"""Real test runs work inside the sandbox."""

import pytest

from tests.rig import needs

VERSIONS = {"go": "go version", "pytest": "python -m pytest --version"}
PROJECTS = {
    "pytest": (
        "python -m pytest -q",
        {"test_a.py": "def test_a(tmp_path):\n    (tmp_path / 'a').touch()\n"},
        "1 passed",
    ),
    "npm": (
        "npm test",
        {
            "package.json": '{"scripts": {"test": "node --test"}}',
            "a.test.js": "require('node:test')('a', () => {})",
        },
        "pass 1",
    ),
    "cargo": (
        "cargo test --lib",
        {
            "Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"',
            "src/lib.rs": "#[test]\nfn a() {}",
        },
        "1 passed",
    ),
    "go": (
        "go test -vet=off ./...",
        {
            "go.mod": "module a\n",
            "a_test.go": 'package a\nimport "testing"\nfunc TestA(t *testing.T) {}\n',
        },
        "ok",
    ),
}


@pytest.mark.parametrize("tool", PROJECTS)
def test_a_real_test_run_passes(world, tool):
    command, files, success = PROJECTS[tool]
    if tool == "go" and (world.backend != "bubblewrap" or not world.uid):
        pytest.skip("run once: with an empty cache, Go compiles its standard library")
    if world.control(VERSIONS.get(tool, f"{tool} --version"))[0]:
        pytest.skip(f"needs {tool}")
    world.write({f"project/{tool}/{name}": text for name, text in files.items()})
    world.write({"home/.npmrc": "//example.invalid/:_authToken=SECRET"})

    code, output = world.inside(f"cd {tool} && {command}")

    assert code == 0, output
    assert success in output


@needs("npm")
def test_npm_knows_the_users_registry_but_not_the_token(world):
    world.write({"home/.npmrc": "registry=http://a.invalid/\n//a.invalid/:_authToken=SECRET"})

    _, output = world.inside("npm config get registry; cat $npm_config_userconfig ~/.npmrc")

    assert output.startswith("http://a.invalid/") and "SECRET" not in output
