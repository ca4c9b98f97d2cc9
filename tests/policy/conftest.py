import pytest

from acp_server.core.effects import Run
from acp_server.policy.decisions import Allow, Ask
from acp_server.policy.files import FilePolicy
from acp_server.policy.policy import RulePolicy
from acp_server.policy.rules import parse_rule
from acp_server.sandbox import Support


class Bench:
    """A workspace with a few files and links, and policies for it."""

    def __init__(self, folder):
        self.root, self.home = folder / "project", folder / "home"
        for name in ("a.py", ".env", "src/b.py", "src/.env", "secrets/key", ".git/config"):
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text("")
        (self.home / ".ssh").mkdir(parents=True)
        (self.home / ".ssh/id").write_text("")
        (self.home / "notes").write_text("")
        (self.root / "out").symlink_to(self.home)
        (self.root / "alias").symlink_to(".env")

    def policy(self, mode="ask", backend="bubblewrap", **lists):
        rules = [
            parse_rule(text, action, "settings", self.root, self.root)
            for action, texts in lists.items()
            for text in texts
        ]
        files = FilePolicy(mode, self.root, rules, secret=[self.home / ".ssh"])
        return RulePolicy(files, lambda: Support(backend, cure="Install it."))

    def decide(self, command, unsandboxed=False, **how):
        return self.policy(**how).decide("shell", Run(command, unsandboxed))

    def outcome(self, command, **how):
        decision = self.decide(command, **how)
        if isinstance(decision, Allow):
            return "outside" if decision.outside else "allow"
        return "ask" if isinstance(decision, Ask) else "deny"


@pytest.fixture
def bench(tmp_path, monkeypatch):
    bench = Bench(tmp_path.resolve())
    monkeypatch.setenv("HOME", str(bench.home))
    return bench
