"""One test's world: a workspace, a throw-away home, and an environment that names the model."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

from tests.rig.support import ROOT

UNLISTED = {".git", "__pycache__", ".pytest_cache"}


class Project:
    def __init__(self, folder, model):
        folder = folder.resolve()
        self.model = model
        self.root = folder / "project"
        self.user_home = folder / "home"  # HOME
        self.home = folder / "agent-home"  # ACP_AGENT_HOME
        programs, library = folder / "bin", folder / "lib"
        for each in (self.root, self.user_home, self.home, programs, library):
            each.mkdir(parents=True)
        # Only the package goes on the path, so that our `tests` cannot shadow the project's.
        (library / "acp_server").symlink_to(ROOT / "acp_server")
        self.command = [sys.executable, "-P", "-m", "acp_server"]
        self._programs = programs
        self.install("acp-agent", f'exec {shlex.join(self.command)} "$@"')
        path = [programs, Path(sys.executable).parent, os.environ["PATH"]]
        self.env = {  # None leaves a variable out.
            "PATH": os.pathsep.join(map(str, path)),
            "PYTHONPATH": str(library),
            "HOME": str(self.user_home),
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "GIT_CONFIG_NOSYSTEM": "1",
            "GOCACHE": str(ROOT / ".cache/go-build"),  # Or each test builds Go's own library.
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # Our plugins double the start of a nested run.
            "PYTHON_KEYRING_BACKEND": "keyring.backends.null.Keyring",
            "ACP_AGENT_HOME": str(self.home),
            "ACP_AGENT_MODEL": model.names[0],
            "ACP_AGENT_BASE_URL": model.url,
            "ACP_AGENT_FIND_LANGUAGE_SERVERS": "false",
            "ACP_AGENT_LOCAL_SERVERS": "",
            "ACP_AGENT_LOCAL_ENGINE": "false",
        }

    def environment(self, extra=None):
        merged = self.env | (extra or {})
        return {name: str(value) for name, value in merged.items() if value is not None}

    def prepare(self, *, files=None, git=False, settings=None, env=None, mode=None, model=()):
        """Set the scene. `git` commits the files, and `settings` is the text of `config.toml`.

        None in `env` unsets a variable. `model` is a script, or a dict of scripts by purpose, the
        loop's under "step".
        """
        self.write(files or {})
        if git:
            self.commit()
        if settings is not None:
            (self.home / "config.toml").write_text(settings)
        self.env |= (env or {}) | ({"ACP_AGENT_MODE": mode} if mode else {})
        self.model.script(**model) if isinstance(model, dict) else self.model.script(model)

    def write(self, files):
        """Text or bytes by path, byte for byte. A path may start with `~/`; None deletes."""
        for name, content in files.items():
            name = str(name)
            path = self.user_home / name[2:] if name.startswith("~/") else self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)

    @property
    def files(self):
        """The workspace now: exact text, or bytes where that is not UTF-8."""
        found = {}
        for folder, folders, names in os.walk(self.root):
            folders[:] = set(folders) - UNLISTED
            for path in filter(Path.is_file, (Path(folder, name) for name in names)):
                found[str(path.relative_to(self.root))] = _text_or_bytes(path.read_bytes())
        return dict(sorted(found.items()))

    def install(self, name, script):
        """Put a shell script on the agent's PATH."""
        (self._programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (self._programs / name).chmod(0o755)

    def git(self, *arguments):
        command = ["git", "-C", self.root, *arguments]
        return subprocess.check_output(command, env=self.environment(), text=True)

    def commit(self):
        """Commit all, in a new repository if there is none."""
        if not (self.root / ".git").exists():
            self.git("init", "-q", "-b", "main")
            self.git("config", "user.name", "Test")
            self.git("config", "user.email", "test@example.invalid")
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Start")

    def journal_file(self, session_id):
        return self.home / "sessions" / session_id / "journal.jsonl"

    def journal(self, session_id):
        return list(map(json.loads, self.journal_file(session_id).read_bytes().splitlines()))


def _text_or_bytes(data):
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data
