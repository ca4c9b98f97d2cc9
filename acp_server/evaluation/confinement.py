"""Puts the agent under test, and the tests that grade it, in a sandbox."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from acp_server.config import paths
from acp_server.config.grants import project_id
from acp_server.config.settings import SandboxSettings
from acp_server.core.errors import UsageError
from acp_server.evaluation.projects import TaskProject, home
from acp_server.evaluation.tasks import BUILT_IN
from acp_server.processes.running import Launch
from acp_server.sandbox.sandbox import Sandbox
from acp_server.sandbox.support import sandbox_support


def has_own_network() -> bool:
    """Tells whether a sandboxed command gets a private network, which only bubblewrap gives.

    Raises `UsageError` if this machine has no sandbox.
    """
    support = sandbox_support("auto")
    if not support.backend:
        raise UsageError(f"eval runs a model's code, so it needs a sandbox. {support.describe()}")
    return support.backend == "bubblewrap"


@contextmanager
def confined(
    command: str,
    folder: Path,
    project: TaskProject,
    env: dict[str, str],
    *,
    writable: Sequence[Path] = (),
    readable: Sequence[Path] = (),
    hidden: Sequence[Path] = (),
    network: bool = False,
) -> Iterator[Launch]:
    """Sandboxes a command so that it writes in `folder`, and sees no solution or other run."""
    secrets = [home(), BUILT_IN, *project.secrets, *hidden]
    shown = [path.resolve() for path in (*project.tools, *readable)]
    try:
        with Sandbox(folder, SandboxSettings(network=network)) as sandbox:
            yield sandbox.launch(command, env, writable=writable, readable=shown, hidden=secrets)
    finally:  # Its build cache would hold one run's work for ever.
        shutil.rmtree(paths.cache_dir() / "builds" / project_id(folder), ignore_errors=True)
