"""Decides which hosts a sandboxed command may reach."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from acp_server.core.patterns import lazy_pattern
from acp_server.policy.decisions import Allow, Ask, Decision, Deny
from acp_server.policy.files import ruling
from acp_server.policy.rules import Rule

_NAME = lazy_pattern(r"[a-z0-9_][a-z0-9_.-]{0,252}|[0-9a-f:.]{2,45}")
_WITH_PORT = lazy_pattern(r"(\[.*\]|[^:]*):(\d{1,5})")


def split_entry(entry: str) -> tuple[str, int | None]:
    """The host and the port of `HOST`, `HOST:PORT` or a pasted URL. No port means any."""
    text = entry.strip().lower().removeprefix("domain:").rpartition("://")[2].partition("/")[0]
    found = _WITH_PORT.fullmatch(text)
    host, port = (found[1], int(found[2])) if found else (text, None)
    return host.strip("[]").rstrip("."), port


def decide_host(host: str, port: int, listed: Sequence[str], rules: Sequence[Rule]) -> Decision:
    """Decide by the name alone, since looking it up would already send it somewhere.

    Only an `Allow` that is `named` may lead to a private address: the settings list that very host.
    """
    if not _NAME.fullmatch(host):
        return Deny("that is not a host's name")
    found = [r for r in rules if r.tool == "Network" and _covers(r.specifier or "*", host, port)]
    if restriction := ruling([rule for rule in found if rule.action != "allow"]):
        return restriction
    entries = [entry for entry in listed if _covers(entry, host, port)]
    if entries or found:
        return Allow(named=any(split_entry(entry)[0] == host for entry in entries))
    return Ask(rules=(f"Network({host})",))


def _covers(entry: str, host: str, port: int) -> bool:
    pattern, only = split_entry(entry)
    return fnmatchcase(host, pattern) and only in (None, port)
