"""Python's imports in a trial tree that is not mounted."""

import os
import shutil
import subprocess
import sys

from acp_server.snapshots import trial_imports


def test_in_a_trial_of_a_trial_the_users_own_sitecustomize_runs_once(tmp_path):
    folders = [tmp_path / name for name in ("outer/.python", "inner/.python", "users")]
    for folder in folders:
        folder.mkdir(parents=True)
        shutil.copyfile(trial_imports.__file__, folder / "sitecustomize.py")
    (folders[-1] / "sitecustomize.py").write_text("print('own')")
    env = {
        "PYTHONPATH": os.pathsep.join(map(str, folders)),
        "ACP_TRIAL_ROOT": tmp_path / "project",
        "ACP_TRIAL_FOLDER": tmp_path / "inner",
    }

    assert subprocess.check_output([sys.executable, "-c", ""], env=env, timeout=60) == b"own\n"
