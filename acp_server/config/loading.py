"""Loads the settings. Priority: flags, the environment, a trusted project, the user's file."""

import os
import tomllib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

import msgspec
from msgspec import field

from acp_server.config import logs, paths
from acp_server.config.claude import claude_settings
from acp_server.config.grants import TrustRequest, load_grants
from acp_server.config.locks import Locks, locks_in
from acp_server.config.permissions import RuleFile, claude_rule_files, lost_under
from acp_server.config.project import inherited, project_files, settings_want
from acp_server.config.settings import Settings
from acp_server.config.spelling import nearest, unknown_keys
from acp_server.config.text_files import read_text
from acp_server.core.errors import UsageError
from acp_server.core.json_text import DEEPEST, TOO_DEEP, shallow
from acp_server.core.messages import Data
from acp_server.core.patterns import lazy_pattern
from acp_server.core.versions import refuse_newer

# Each is read from ACP_AGENT_ and its name in capitals.
FROM_ENVIRONMENT = (
    "model",
    "base_url",
    "api_key",
    "api",
    "context_window",
    "mode",
    "check",
    "find_language_servers",
    "local_engine",
    "local_threads",
)
_RULE_KEYS = ("permissions", "deny", "ask")
LARGEST_FILE = 1_000_000  # Bytes.
# Found before parsing, since tomllib's memory grows with the square of a dotted key's length.
_DEEP_KEY = lazy_pattern(
    rf"""(?m)^[ \t\[]*(?:(?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')[ \t]*\.[ \t]*){{{DEEPEST}}}"""
)

Table = dict[str, Any]
Trusts = Callable[[TrustRequest], bool]


class Flags(Data):
    """What the command line said."""

    settings: Table = field(default_factory=dict)
    trust: bool = False


class Loaded(Data):
    """The merged settings, with warnings for the user."""

    settings: Settings
    warnings: tuple[str, ...] = ()
    locks: Locks = Locks()


def load_settings(project: Path | None, flags: Flags, trusts: Trusts | None = None) -> Loaded:
    """Load and merge all settings. A `UsageError` names the wrong file, variable or flag.

    Without `trusts`, the project's file counts if a flag or the user's stored answer says so.
    """
    merged: Table = {}
    warnings: list[str] = []
    for source, table in _layers(project, flags, trusts):
        checked(table, source)  # Each layer alone, so that the error can name it.
        warnings += (f"{source}: {problem}" for problem in unknown_keys(table, Settings))
        merged = _merge(merged, table)
    locks = locks_in(claude_settings(project and project.resolve()).layers)
    if locks.sandbox_only and merged.get("sandbox", {}).get("backend") == "none":
        warnings.append(f"`sandbox.backend` is ignored: {locks.sandbox_only} requires a sandbox.")
        merged = _merge(merged, {"sandbox": {"backend": "auto"}})
    settings = msgspec.convert(merged, Settings, strict=False)
    logs.keep_out(settings.api_key or "")
    return Loaded(settings, tuple(warnings), locks)


def checked(table: Table, source: str) -> Settings:
    try:
        return msgspec.convert(table, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(f"{source}: {_explain(error)}") from error


def project_wants(project: Path) -> list[TrustRequest]:
    return [settings_want(file, read_toml(file)) for file in project_files(project)]


def own_rule_files(project: Path) -> Iterator[RuleFile]:
    """Read the permission rules of our own settings files.

    Unlike other settings these lists are joined, and each rule remembers its file.
    """
    for file in [*project_files(project), paths.user_config_file()]:
        table = read_toml(file)
        lists = checked({"permissions": table.get("permissions", {})}, str(file)).permissions
        request = None if file == paths.user_config_file() else settings_want(file, table)
        strays = (key for key in table if key != "permissions" and nearest(key, _RULE_KEYS, 0.8))
        lost = "".join(lost_under(key, table[key]) for key in strays)
        rules = lists.allow, lists.ask, lists.deny, lists.additional_directories
        yield RuleFile(file, None, *rules, None, request, lost, "project" if request else "user")


def read_toml(path: Path) -> Table:
    """Read a TOML file. A missing file counts as empty."""
    text = read_text(path, LARGEST_FILE)
    if text.count(".") >= DEEPEST and _DEEP_KEY.search(text):
        raise UsageError(f"{path}: {TOO_DEEP}.")
    try:
        table = shallow(tomllib.loads(text))
    except RecursionError:
        raise UsageError(f"{path}: {TOO_DEEP}.") from None
    except ValueError as error:
        raise UsageError(f"{path}: {error}.") from error
    refuse_newer(table.get("version"), Settings().version, path)
    return table


def _layers(
    project: Path | None, flags: Flags, trusts: Trusts | None
) -> Iterator[tuple[str, Table]]:
    project = project and project.resolve()

    def trusted(request: TrustRequest) -> bool:
        if flags.trust or not project:
            return flags.trust
        return trusts(request) if trusts else bool(load_grants(project).answer(request, project))

    for claude in reversed(claude_rule_files(project)[0]):
        if claude.mode and (claude.mode == "plan" or claude.counts(trusted)):
            yield str(claude.path), {"mode": claude.mode}
    yield str(paths.user_config_file()), read_toml(paths.user_config_file())
    for file in reversed(project_files(project)) if project else ():
        table = read_toml(file)
        if table and trusted(settings_want(file, table)):
            checked(table, str(file))
            folder = file.parent.parent
            yield str(file), table if folder == project else inherited(table, folder)
    for name in FROM_ENVIRONMENT:
        variable = f"ACP_AGENT_{name.upper()}"
        if value := os.environ.get(variable, "").strip():
            yield variable, {name: value}
    if (servers := os.environ.get("ACP_AGENT_LOCAL_SERVERS")) is not None:  # Empty: look nowhere.
        yield "ACP_AGENT_LOCAL_SERVERS", {"local_servers": servers.replace(",", " ").split()}
    yield "the command line", flags.settings


def _merge(low: Mapping[str, Any], high: Mapping[str, Any]) -> Table:
    merged = dict(low)
    for key, value in high.items():
        both_tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _merge(merged[key], value) if both_tables else value
    return merged


def _explain(error: msgspec.ValidationError) -> str:
    problem, _, place = str(error).partition(" - at `$.")
    name = place.rstrip("`")
    if not name:
        return problem
    return f"`{name}`: {problem}{_allowed_values(name)}"


def _allowed_values(name: str) -> str:
    hint = get_type_hints(Settings).get(name)
    literals = [kind for kind in (hint, *get_args(hint)) if get_origin(kind) is Literal]
    values = [str(value) for literal in literals for value in get_args(literal)]
    return f". Use one of: {', '.join(values)}" if values else ""
