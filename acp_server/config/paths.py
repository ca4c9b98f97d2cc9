"""Where our files live: all under `ACP_AGENT_HOME`, or else in the platform's folders."""

import os
from pathlib import Path

APP = "acp-agent"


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
    if home := os.environ.get("ACP_AGENT_HOME"):
        return Path(home).expanduser().absolute()
    import platformdirs

    folder: Path = getattr(platformdirs, kind)(APP)
    return folder
