"""Rules for the source as a whole."""

import ast
import subprocess
import sys
from collections import Counter

from tests.rig.support import ROOT

STARTED = """
import gc, sys, acp_server.cli.stdio, acp_server.app.wiring, acp_server.models.remote
print(*sys.modules)
"""
COMPILES_ALL = """
for each in gc.get_objects():
    if type(each).__name__ == "_Uncompiled":
        print("pattern", each.groups)
"""


def started(then=""):
    return subprocess.check_output([sys.executable, "-c", STARTED + then], cwd=ROOT, text=True)


def test_no_two_public_classes_share_a_name():
    trees = (ast.parse(file.read_text()) for file in (ROOT / "acp_server").rglob("*.py"))
    names = Counter(n.name for tree in trees for n in tree.body if isinstance(n, ast.ClassDef))

    assert [name for name, times in names.items() if times > 1 and name[0] != "_"] == []


def test_the_first_reply_waits_for_nothing_that_it_does_not_need():
    later = {"pydantic", "git", "tree_sitter", "mcp", "pygls", "jsonschema", "pypdf", "textual"}
    later |= {f"acp_server.{name}" for name in ("verify.running", "features.led.turn")}

    assert later & set(started().split()) == set()


def test_every_lazy_pattern_compiles():
    assert started(COMPILES_ALL).count("\npattern ") > 100
