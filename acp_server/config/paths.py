"""Where our files live: all under `ACP_AGENT_HOME`, or else in the platform's folders."""

import os
from functools import cache
from pathlib import Path

APP = "acp-agent"
_VARIABLES = ("ACP_AGENT_HOME", "HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME")


def config_dir() -> Path:
    return _folder("user_config_path")


def state_dir() -> Path:
    return _folder("user_state_path")


def sessions_dir() -> Path:
    return state_dir() / "sessions"


def log_file() -> Path:
    return state_dir() / "acp-agent.log"


def cache_dir() -> Path:
    """The folder for files that can be made or downloaded again."""
    return _folder("user_cache_path") / "cache"


def trials_dir() -> Path:
    return cache_dir().resolve() / "trials"


def user_config_file() -> Path:
    return config_dir() / "config.toml"


def project_config_file(project: Path) -> Path:
    return project / ".acp-agent" / "config.toml"


def _folder(kind: str) -> Path:
    return _folder_for(kind, *map(os.environ.get, _VARIABLES))


@cache
def _folder_for(kind: str, home: str | None, *_: str | None) -> Path:
    """Cached by the variables that decide it, since it is asked many times for each tool call."""
    if home:
        return Path(home).expanduser().absolute()
    import platformdirs

    folder: Path = getattr(platformdirs, kind)(APP)
    return folder
