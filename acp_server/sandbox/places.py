"""Lists the places and variables kept from a command, and the caches that it gets instead."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from acp_server.config import paths
from acp_server.config.claude import claude_home
from acp_server.core.patterns import lazy_pattern
from acp_server.core.places import beneath
from acp_server.sandbox.repository import repository_of

# What is written here is later run, or obeyed, outside the sandbox: by git, an editor, a shell or
# an agent. They are protected at any depth by the rules, and at the top by the sandbox.
PROTECTED = frozenset(
    """.git .hg .jj .gitconfig .githooks .husky .pre-commit-config.yaml lefthook.yml
    .acp-agent .claude .claude.json .claude-plugin .mcp.json .lsp.json .agents .cursor .codex
    .gemini .qwen .grok .opencode opencode.json opencode.jsonc .vibe .windsurf .continue
    .aider.conf.yml .vscode .zed .idea .devcontainer .nvim.lua .nvimrc .exrc .envrc .ripgreprc
    .bashrc .bash_profile .bash_login .profile .zshrc .zshenv .zprofile""".split()  # noqa: SIM905
)

_KEY_STORES = """.ssh .gnupg .aws .azure .kube .docker .oci .terraform.d .vault-token .pki
    .password-store .netrc .git-credentials .npmrc .pypirc .pgpass .my.cnf .Xauthority
    .cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings.xml
    .config/gcloud .config/gh .config/glab-cli .config/hub .config/op .config/rclone .config/sops
    .config/git/credentials .config/github-copilot .config/containers/auth.json
    .local/share/keyrings .local/share/kwalletd .local/share/python_keyring
    .local/share/opencode/auth.json .cache/huggingface/token .claude.json .codex .gemini .qwen .grok
    .bash_history .zsh_history .mozilla .config/google-chrome .config/chromium .config/BraveSoftware
    Library/Keychains Library/Cookies""".split()  # noqa: SIM905
_SYSTEM_SECRETS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh")

_CREDENTIAL = lazy_pattern(
    r".*(_API_KEY|_TOKEN|_SECRET_ACCESS_KEY|_CLIENT_SECRET)|TWINE_PASSWORD"
    r"|SSH_AUTH_SOCK|GPG_AGENT_INFO|DBUS_SESSION_BUS_ADDRESS|DISPLAY|WAYLAND_DISPLAY|TMUX|NVIM"
)

# A shared cache that could be written would let a command poison builds outside the sandbox.
# XDG_CACHE_HOME stays as it is, since browsers, models and environments are installed there.
_CACHES = {
    "GOCACHE": "go",
    "npm_config_cache": "npm",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "CCACHE_DIR": "ccache",
    "MPLCONFIGDIR": "matplotlib",
    "ZIG_GLOBAL_CACHE_DIR": "zig",
    "GOLANGCI_LINT_CACHE": "golangci-lint",
    "STATICCHECK_CACHE": "staticcheck",
    "BLACK_CACHE_DIR": "black",
    "PRE_COMMIT_HOME": "pre-commit",
}


def secret_places() -> list[Path]:
    """Key stores and our own files, whether or not they exist."""
    ours = (paths.config_dir(), paths.state_dir(), claude_home() / ".credentials.json")
    return [*_key_stores(os.path.expanduser("~")), *ours]


def protected_places(root: Path) -> list[Path]:
    """The workspace's paths that commands must not change.

    Only existing ones are listed: a mount cannot protect the others.
    """
    with suppress(OSError):
        return [*(root / name for name in PROTECTED & set(os.listdir(root))), *_git_extras(root)]
    return []


def programs_within(root: Path, env: dict[str, str]) -> list[Path]:
    """The workspace's folders that are on PATH, such as `.venv/bin`.

    A `git` put there would be run outside the sandbox, by us too.
    """
    found = []
    for entry in dict.fromkeys(env.get("PATH", "").split(os.pathsep)):
        with suppress(OSError):
            status = os.stat(folder := os.path.join(root, entry))
            if _leads_into(root, folder, (status.st_dev, status.st_ino, status.st_ctime_ns)):
                found.append(Path(folder))
    return found


@lru_cache(maxsize=256)
def _leads_into(root: Path, folder: str, _identity: tuple[int, int, int]) -> bool:
    """Following links is slow, so it is done again only once the name leads to another folder."""
    return beneath(Path(os.path.realpath(folder)), [root])


def granted_places(root: Path, names: Iterable[str]) -> list[Path]:
    """Resolve the configured paths, dropping any that a link in the workspace redirects elsewhere.

    A command could have made that link, and would so choose what is opened to the next one.
    """
    found = []
    for name in names:
        named = Path(os.path.normpath(root / os.path.expanduser(name)))
        real = Path(os.path.realpath(named))
        if real == named or not named.is_relative_to(root):
            found.append(real)
    return found


def sandbox_environment(env: dict[str, str], temp: Path, cache: Path) -> dict[str, str]:
    kept = {name: value for name, value in env.items() if not _CREDENTIAL.fullmatch(name)}
    kept.pop("NPM_CONFIG_CACHE", None)
    own = {name: str(cache / folder) for name, folder in _CACHES.items()}
    own["UV_LINK_MODE"] = env.get("UV_LINK_MODE", "copy")  # No hard link crosses a mount.
    own |= dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(temp))
    return kept | own | {"ACP_AGENT_SANDBOX": "1", "GIT_OPTIONAL_LOCKS": "0"}


@cache
def _key_stores(home: str) -> tuple[Path, ...]:
    return (*(Path(home, name) for name in _KEY_STORES), *map(Path, _SYSTEM_SECRETS))


def _git_extras(root: Path) -> Iterator[Path]:
    """Submodules' `.git`, a repository kept elsewhere, and hooks kept in the work tree."""
    linked = (root / ".git").is_file() and repository_of(root)
    settings = (linked.common if linked else root / ".git") / "config"
    for name in _values(root / ".gitmodules", r"path\s*="):
        yield root / name / ".git"
    for name in (
        *_values(root / ".git", "gitdir:"),
        *_values(settings, r"hookspath\s*="),
    ):
        yield root / name


def _values(file: Path, key: str) -> list[str]:
    with suppress(OSError):
        if file.is_file():
            text = file.read_text(errors="replace").replace("\0", "")
            return re.findall(rf'(?im)^[ \t]*{key}[ \t]*"?([^"\n]*[^"\s])', text)
    return []
