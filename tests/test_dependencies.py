"""Every package that the source imports is declared, not just pulled in by another."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parent.parent


def normal(requirement):
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def imported(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_imported_package_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [group for name, group in project["optional-dependencies"].items() if name != "dev"]
    declared = {normal(line) for group in (project["dependencies"], *extras) for line in group}
    providers = packages_distributions()

    undeclared = {
        module: str(path.relative_to(ROOT))
        for path in (ROOT / "acp_server").rglob("*.py")
        for module in imported(path)
        if module not in (*sys.stdlib_module_names, "acp_server", "_typeshed")
        and declared.isdisjoint(map(normal, providers.get(module, [module])))
    }

    assert undeclared == {}
