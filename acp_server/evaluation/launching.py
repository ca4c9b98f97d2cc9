"""Starts the agent under test, with its own home folder and no network but the model."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

import acp_server
from acp_server.core.errors import UsageError
from acp_server.evaluation.confinement import confined, has_own_network
from acp_server.evaluation.meter import MeteredRelay
from acp_server.evaluation.projects import TaskProject
from acp_server.evaluation.results import Limits
from acp_server.evaluation.subjects import SAMPLING, Contestant, Ready
from acp_server.models.wire import present
from acp_server.processes.running import Launch

_PACKAGE = Path(acp_server.__file__).resolve().parent
_START = f"import sys; sys.path.insert(0, {str(_PACKAGE.parent)!r}); import acp_server.__main__"
_OURS = (sys.executable, "-P", "-c", _START, "--stdio")
_NO_KEY = "relayed"


@contextmanager
def agent_launch(
    subject: Contestant,
    settings: dict[str, Any],
    relay: tuple[Ready, MeteredRelay] | None,
    project: TaskProject,
    folder: Path,
    hidden: Sequence[Path],
) -> Iterator[Launch]:
    """Prepares the agent's command for `folder/project`. `settings` become our config.toml."""
    if not subject.agent and _PACKAGE.parent in project.secrets:
        raise UsageError(
            "acp-agent is running from the task's repository, which the sandbox hides. "
            "Install acp-agent in another folder, and run that copy."
        )
    home = folder / "home"
    (home / "acp-agent").mkdir(parents=True)
    (home / "acp-agent/config.toml").write_text(_toml(settings))
    env = project.environment(folder / "project")
    env = {name: value for name, value in env.items() if not name.startswith("XDG_")}
    # Toolchains stay where they are, though the home moves.
    own = {"RUSTUP_HOME": ".rustup", "CARGO_HOME": ".cargo", "GOPATH": "go"}
    env = {name: str(Path.home() / place) for name, place in own.items()} | env
    env |= {"HOME": str(home), "ACP_AGENT_HOME": str(home / "acp-agent")}
    env |= present(PYTHONPYCACHEPREFIX=sys.pycache_prefix)
    argv = list(subject.agent or _OURS)
    readable = [_PACKAGE, Path(sys.prefix), *_programs(argv)]
    sockets = []
    if relay:
        ready, meter = relay
        argv = ["env", *(f"{k}={v}" for k, v in _model_variables(ready, meter).items()), *argv]
        if has_own_network():
            script = str(Path(__file__).with_name("bridge.py"))
            argv = [sys.executable, "-I", "-S", script, str(meter.port), str(meter.socket), *argv]
            sockets.append(meter.socket)
    command = f"cd project && exec {shlex.join(argv)}"
    network = not has_own_network()
    with confined(
        command, folder, project, env, writable=sockets, readable=readable, hidden=hidden,
        network=network,
    ) as launch:  # fmt: skip
        yield launch


def own_settings(
    subject: Contestant, limits: Limits, relay: tuple[Ready, MeteredRelay] | None
) -> dict[str, Any]:
    """Returns the settings for acp-agent when it is the agent under test.

    It is inside a sandbox already, so it needs no sandbox of its own and asks no permission.
    """
    settings: dict[str, Any] = {
        "mode": "full",
        "max_steps": limits.steps,
        "fix_samples": limits.samples,
    }
    settings |= {"fix_seconds": limits.seconds, "local_servers": [], "local_engine": False}
    if relay:
        choice, url = relay[0].choice, relay[1].url
        provider = choice.server.provider or "measured"
        name = f"{provider}/{choice.id}"
        model = msgspec.to_builtins(msgspec.structs.replace(choice.settings, base_url=None))
        server = present(base_url=url, api=choice.server.api, api_key_env="ACP_EVAL_KEY")
        settings |= {"model": name, "models": {name: model}, "providers": {provider: server}}
    return settings | {k: v for k, v in subject.settings.items() if k not in SAMPLING}


def _model_variables(ready: Ready, meter: MeteredRelay) -> dict[str, object]:
    return {
        "ACP_EVAL_URL": meter.url,
        "ACP_EVAL_KEY": _NO_KEY,
        "ACP_EVAL_MODEL": ready.choice.id,
        "ACP_EVAL_WINDOW": ready.info.window,
        "OPENAI_BASE_URL": meter.url,
        "OPENAI_API_KEY": _NO_KEY,
        "ANTHROPIC_BASE_URL": meter.url.removesuffix("/v1"),
        "ANTHROPIC_API_KEY": _NO_KEY,
    }


def _programs(argv: Sequence[str]) -> list[Path]:
    """Lists the paths that the command names, to keep them readable inside a hidden folder."""
    words = [shutil.which(argv[0]) or argv[0], *argv[1:]]
    return [Path(word) for word in words if os.path.isabs(word) and os.path.exists(word)]


def _toml(table: dict[str, Any]) -> str:
    def spelt(value: Any) -> str:
        if isinstance(value, dict):
            pairs = (f"{spelt(k)} = {spelt(v)}" for k, v in value.items() if v is not None)
            return f"{{{', '.join(pairs)}}}"
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(spelt, value))}]"
        return json.dumps(value, ensure_ascii=False)

    return "".join(f"{name} = {spelt(value)}\n" for name, value in table.items())
