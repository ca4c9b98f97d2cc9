"""Choosing a backend, and what is said where the best one cannot run."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from acp_server.config.settings import SandboxSettings
from acp_server.core.errors import ToolError
from acp_server.processes.running import shell_launch
from acp_server.sandbox import Sandbox, bubblewrap, sandbox_support, seatbelt
from acp_server.sandbox.blame import blame
from acp_server.sandbox.bounds import Bounds


@pytest.mark.parametrize(
    ("said", "cure"),
    [
        ("bwrap: loopback: Failed RTM_NEWADDR", "bwrap-userns-restrict"),
        ("bwrap: No permissions to create new namespace", "max_user_namespaces"),
    ],
)
def test_a_bubblewrap_that_cannot_run_is_named_with_its_cure(tmp_path, monkeypatch, said, cure):
    (fake := tmp_path / "bwrap").write_text(f"#!/bin/sh\necho '{said}' >&2; exit 1")
    fake.chmod(0o755)
    monkeypatch.setattr(bubblewrap, "program", lambda: str(fake))
    monkeypatch.setattr("sys.platform", "linux")

    support = sandbox_support.__wrapped__()

    assert support.backend in ("landlock", None)
    assert said in support.describe()
    assert cure in support.describe()
    assert (".git" in support.describe()) == (support.backend == "landlock")


def test_without_a_sandbox_nothing_is_launched(tmp_path):
    with pytest.raises(ToolError, match="There is no sandbox"):
        Sandbox(tmp_path, SandboxSettings("none")).launch("true", {})


def test_seatbelt_puts_the_deeper_place_last_and_no_path_in_its_profile():
    root = Path('/Users/a/we"ird')
    bounds = Bounds(Path("/private/t"), writable=(root,), readable=(root / ".git",))

    argv = seatbelt.confine(shell_launch("true", root, {}), bounds).argv

    assert 'we"ird' not in argv[2]
    assert argv[2].splitlines()[-2].endswith('(deny file-write* (subpath (param "P2")))')
    assert f"-DP2={root}/.git" in argv


def test_seatbelt_keeps_folders_above_a_protected_path_in_place_and_lists_what_sysctl_shows():
    root = Path("/Users/a/shop")
    hidden = (root / "config/keys/live", Path("/Users/a/.ssh"))

    argv = seatbelt.confine(
        shell_launch("true", root, {}), Bounds(Path("/t"), (root,), (), hidden)
    ).argv

    pinned = [word.partition("=")[2] for word in argv if word.startswith("-DA")]
    assert pinned == [str(root), f"{root}/config", f"{root}/config/keys"]
    assert argv[2].endswith('(deny file-write-unlink file-write-create (literal (param "A2")))')
    assert argv[2].count("sysctl-read") == argv[2].count("(allow sysctl-read (sysctl-name") == 1
    prefixes = re.findall(r'sysctl-name-prefix "(.*?)"', argv[2])
    assert not "kern.procargs2".startswith(tuple(prefixes))
    assert argv[2].count("(") == argv[2].count(")")


@pytest.mark.parametrize(
    ("arguments", "made"),
    [("", "t/tmp.*"), ("-d", "t/tmp.*/"), ("-dt build", "t/build.*/"), ("here.XXXXXX", "here.*")],
)
def test_seatbelts_mktemp_stays_in_the_sandboxs_folder(tmp_path, arguments, made):
    (temp := tmp_path / "t").mkdir()
    launch = shell_launch("true", tmp_path, {"PATH": os.defpath, "TMPDIR": f"{temp}/"})
    env = seatbelt.confine(launch, Bounds(temp)).env

    subprocess.run(f"mktemp {arguments}", shell=True, cwd=tmp_path, env=env, check=True)

    assert len(list(tmp_path.glob(made))) == 1


@pytest.mark.parametrize(
    ("output", "failed", "word"),
    [
        ("curl: (6) Could not resolve host: example.invalid", True, "network"),
        ("touch: cannot touch 'x': Read-only file system", False, "written"),
        ("test_connection_refused PASSED, connection refused", False, ""),
        ("cat: /tmp/a.log: No such file or directory", True, "/tmp"),
        ("AssertionError: 1 != 2", True, ""),
    ],
)
def test_the_sandbox_is_blamed_only_on_its_own_signs(output, failed, word):
    assert word in blame(output, failed)
    assert bool(blame(output, failed)) == bool(word)
