"""The settings, as `config.toml` spells them. This is a public format."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from acp_server.config.mcp import McpServerSettings
from acp_server.config.models import Api, ModelSettings, ProviderSettings, Tokens
from acp_server.core.effects import Mode
from acp_server.core.messages import Data


class CheckSettings(Data):
    """Which tests run when the model stops, and for how many seconds."""

    run: Literal["auto", "full", "related", "off"] = "auto"
    budget: Annotated[float, Meta(gt=0)] = 60  # `auto` runs a whole suite if it fits into this.
    timeout: Annotated[float, Meta(gt=0)] = 600
    retries: Annotated[int, Meta(ge=0)] = 2  # How often a failure sends the model back.
    evidence: bool = True  # Whether `verified` needs more than a passing suite.
    lint: bool = True  # Whether that includes the project's type checkers and linters.


class GuardSettings(Data):
    """Each guard can be turned off, for a model, a server or a project on which it misfires."""

    syntax: bool = True
    placeholders: bool = True
    repetition: bool = True
    loops: bool = True
    shortened_prompt: bool = True
    retries: Annotated[int, Meta(ge=0)] = 2


class UndoSettings(Data):
    """How long snapshots are kept, and how much room those of all projects may take."""

    days: Annotated[float, Meta(gt=0)] = 30
    megabytes: Annotated[float, Meta(gt=0)] = 2000


class WebSettings(Data):
    """`search_url` replaces the search service's usual address; SearXNG has none."""

    search: Literal["duckduckgo", "searxng", "brave", "off"] = "duckduckgo"
    search_url: str | None = None
    search_key_env: str = "BRAVE_API_KEY"
    private_hosts: tuple[str, ...] = ()  # Globs. These hosts may have a private address.
    max_bytes: Annotated[int, Meta(ge=1)] = 5_000_000
    timeout: Annotated[float, Meta(gt=0)] = 30


Backend = Literal["bubblewrap", "landlock", "seatbelt"]


# A misspelt key here would silently lift a protection, so it is an error.
class PermissionSettings(Data, forbid_unknown_fields=True):
    """Rules in Claude Code's syntax. The lists of all settings files are joined."""

    allow: tuple[str, ...] = ()
    ask: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    additional_directories: tuple[str, ...] = ()


class SandboxSettings(Data, forbid_unknown_fields=True):
    """What bounds a command. Paths may start with `~`, or be relative to the workspace."""

    backend: Literal["auto", "none", Backend] = "auto"
    writable: tuple[str, ...] = ()
    readable: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    network: bool = False
    allow_hosts: tuple[str, ...] = ()  # HOST or HOST:PORT, perhaps with `*`; through a proxy.
    max_processes: Annotated[int, Meta(ge=16)] = 2048
    max_memory_mb: Annotated[int, Meta(ge=64)] | None = None


class LanguageServerSettings(Data):
    """A language server. Under the name of a known one, it amends that."""

    command: tuple[str, ...] = ()
    languages: dict[str, str] = field(default_factory=dict)  # LSP's language id, by file suffix.
    env: dict[str, str] = field(default_factory=dict)
    initialization_options: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    enabled: bool = True


class Settings(Data):
    """acp-agent's config.toml."""

    version: Literal[1] = 1
    model: str | None = None
    base_url: str | None = None
    api_key: str | None = None
    api_key_command: str | None = None
    api: Api | None = None
    context_window: Tokens | None = None
    mode: Mode = "ask"
    profile: Literal["auto", "compact", "full"] = "auto"
    lead: Literal["auto", "runtime", "model"] = "auto"  # Who decides a turn's steps.
    tool_format: Literal["auto", "text"] = "auto"
    max_steps: Annotated[int, Meta(ge=1)] = 5000
    budget: Annotated[float, Meta(gt=0)] | None = None
    check: str | None = None
    checks: CheckSettings = CheckSettings()
    undo: UndoSettings = UndoSettings()
    memory: bool = True
    permissions: PermissionSettings = PermissionSettings()
    sandbox: SandboxSettings = SandboxSettings()
    # Where to look when no model is configured: Ollama, LM Studio, llama.cpp, then our own engine.
    local_servers: tuple[str, ...] = tuple(
        f"http://127.0.0.1:{port}/v1" for port in (11434, 1234, 8080)
    )
    local_engine: bool = True
    local_threads: Annotated[int, Meta(ge=1)] | None = None
    fix_samples: Annotated[int, Meta(ge=1)] = 40
    fix_seconds: Annotated[float, Meta(gt=0)] = 1200
    fix_seed: Annotated[int, Meta(ge=0)] | None = None
    guards: GuardSettings = GuardSettings()
    web: WebSettings = WebSettings()
    plugins: tuple[str, ...] = ()
    mcp_servers: dict[str, McpServerSettings] = field(default_factory=dict)
    mcp_wait: Annotated[float, Meta(ge=0)] = 4
    find_language_servers: bool = True
    language_servers: dict[str, LanguageServerSettings] = field(default_factory=dict)
    models: dict[str, ModelSettings] = field(default_factory=dict)
    providers: dict[str, ProviderSettings] = field(default_factory=dict)
