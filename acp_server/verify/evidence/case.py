"""What a collector of evidence is given to work with."""

from dataclasses import dataclass
from pathlib import Path

from acp_server.config.settings import CheckSettings
from acp_server.snapshots import Snapshots
from acp_server.verify.plan import CheckPlan
from acp_server.verify.running import Checker
from acp_server.verify.trees import Trees


@dataclass(frozen=True)
class Case:
    """The change under examination, and the means to run commands on it or on its other states."""

    plan: CheckPlan
    settings: CheckSettings
    snapshots: Snapshots
    checker: Checker
    trees: Trees

    @property
    def root(self) -> Path:
        return self.snapshots.root
