"""Real models from the real hub. scripts/test-real-models runs these."""

import os
import re
from pathlib import Path

import pytest

from acp_server.models.local import FALLBACK_MODEL

pytestmark = [pytest.mark.real_model, pytest.mark.timeout(900)]

SMALLEST = "HuggingFaceTB/SmolLM2-135M-Instruct"
BEYOND_SMALL_EDITS = {
    "words.py": "def shout(text):\n    loud = text.upper()\n    return loud\n",
    "test_words.py": "import unittest\n\nfrom words import shout\n\n\n"
    "class Words(unittest.TestCase):\n"
    "    def test_shout(self):\n"
    "        self.assertEqual(shout('a b'), 'A B!')\n",
}


@pytest.fixture(autouse=True)
def online(project, tmp_path, monkeypatch):
    monkeypatch.setattr("tests.rig.cli.PATIENCE", 850)
    wanted = r"HF_.*|SSL_CERT_.*|(HTTPS?|ALL|NO)_PROXY|ACP_AGENT_LOCAL_THREADS"
    project.env |= {"HF_HOME": Path.home() / ".cache/huggingface", "TMPDIR": tmp_path}
    project.env |= {k: v for k, v in os.environ.items() if re.fullmatch(wanted, k.upper())}
    project.env |= {"ACP_AGENT_MODEL": None, "ACP_AGENT_BASE_URL": None}
    yield
    for weights in project.home.rglob("*.gguf"):  # pytest keeps its temporary folders.
        weights.unlink()


async def test_the_smallest_model_is_converted_and_makes_sense(cli):
    """A conversion that mixes up the attention rows still runs, but cannot copy from a prompt."""
    flags = ("--model", f"local:{SMALLEST}", "--samples", "8", "--seed", "1", "--output", "jsonl")
    await cli("demo", "--yes", *flags)  # It approves the download. A small edit mends its bug.
    check = ("--mode", "full", "--check", "python3 -m unittest")
    done = await cli("fix", *flags, *check, files=BEYOND_SMALL_EDITS)

    assert done.code in (0, 5), done.text
    assert re.search(r"Sample \d .*? (passed|changed nothing|still failed)", done.text), done.text


async def test_the_demo_reaches_verified(cli):
    done = await cli("demo", "--yes", "--model", f"local:{FALLBACK_MODEL}", "--output", "json")
    verdict = done.json["verdict"]
    if "does not serve" in verdict["reason"]:
        pytest.skip(verdict["reason"])

    assert verdict["outcome"] == "verified", done.text
    assert verdict["checks"]["fixed"] == ["test_stats.py::StatsTest::test_spread"]
