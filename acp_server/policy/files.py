"""Decisions on reading and writing files."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from acp_server.core.effects import Mode, Read, Write
from acp_server.core.patterns import lazy_pattern
from acp_server.core.places import holds, within
from acp_server.core.text import code, inert
from acp_server.policy.decisions import Allow, Ask, Decision, Deny
from acp_server.policy.rules import Rule, exact_path, touches
from acp_server.sandbox.places import PROTECTED

ALL_EDITS = "Edit(./**)"
CHANGES_NOTHING = Deny("plan mode changes nothing")
_OUTSIDE = "It is outside the workspace."
_ENVIRONMENT = lazy_pattern(r"/proc/.*/environ")


@dataclass(frozen=True)
class FilePolicy:
    """Decides whether a file may be read or written, from the mode and the rules."""

    mode: Mode
    root: Path
    rules: Sequence[Rule] = ()
    directories: Sequence[Path] = ()  # Further folders that count as the workspace.
    readable: Sequence[Path] = ()  # Such as saved output.
    secret: Sequence[Path] = ()
    protected: Sequence[Path] = ()  # Real places, beyond those that are protected by their name.
    anchor: Path | None = None  # Where `/x` is in a saved rule, if not at `root`.

    def restriction(self, tool: str, effect: Read | Write) -> Ask | Deny | None:
        """What the deny and ask rules say, which holds in every mode."""
        rules = [rule for rule in self.rules if rule.action != "allow"]
        found = [rule for rule in rules if touches(rule, tool, effect)]
        if isinstance(effect, Write):
            hidden = Read(effect.path, effect.link)
            found += [
                r for r in rules if r.action == "deny" and r.specifier and touches(r, "", hidden)
            ]
        return ruling(found)

    def decide(self, tool: str, effect: Read | Write) -> Decision:
        restriction = self.restriction(tool, effect)
        writes = isinstance(effect, Write)
        if writes and self.mode == "plan" and not isinstance(restriction, Deny):
            return CHANGES_NOTHING
        if restriction or self.mode == "full":
            return restriction or Allow()
        return self._write(tool, effect) if isinstance(effect, Write) else self._read(tool, effect)

    def exact(self, path: Path) -> str:
        """The specifier that a saved rule needs, to cover this path alone."""
        return exact_path(path, self.anchor or self.root)

    def is_inside(self, path: Path) -> bool:
        return self._folder_of(path) is not None

    def is_protected(self, effect: Write) -> bool:
        for path in effect.names:
            # The workspace may itself lie in such a folder, as other agents' worktrees do.
            below = path.relative_to(self._folder_of(path) or "/")
            if not PROTECTED.isdisjoint(part.casefold() for part in below.parts):
                return True
        return self._is_in(effect.path, self.protected) or self._is_secret(effect.path)

    def _read(self, tool: str, effect: Read) -> Decision:
        path = effect.path
        if within(path, self.readable):
            return Allow()
        if self._is_secret(path):
            return Ask("It may hold keys, or this agent's own state.", firm=True)
        if self.is_inside(path) or self._allowed(tool, effect, ("Read", "Edit")):
            return Allow()
        # All of a home folder, or more, is too much to offer in passing.
        if Path.home().is_relative_to(path) or effect.link:
            return Ask(_OUTSIDE)
        everything = "/**" if os.path.isdir(path) else ""
        return Ask(_OUTSIDE, rules=(f"Read({self.exact(path)}{everything})",))

    def _write(self, tool: str, effect: Write) -> Decision:
        if self.is_protected(effect):
            return Ask("It is protected: what is written there can run commands later.", firm=True)
        inside = self.is_inside(effect.path)
        if (inside and self.mode == "auto") or self._allowed(tool, effect, ("Edit",)):
            return Allow()
        if holds(self.root, effect.path):
            return Ask(rules=(ALL_EDITS,), for_session=True)
        rules = () if effect.link else (f"Edit({self.exact(effect.path)})",)
        return Ask("" if inside else _OUTSIDE, rules=rules)

    def _allowed(self, tool: str, effect: Read | Write, kinds: Sequence[str]) -> bool:
        """Whether allow rules cover the access.

        A link and its target both need a rule. A bare `Edit` covers only the workspace.
        """
        bare_counts = isinstance(effect, Read) or self.is_inside(effect.path)

        def covers(rule: Rule, path: Path) -> bool:
            if rule.specifier is None:
                return bare_counts and (rule.tool == kinds[0] or rule.names(tool))
            return rule.tool in kinds and rule.matches_path(path)

        rules = [rule for rule in self.rules if rule.action == "allow"]
        return all(any(covers(rule, path) for rule in rules) for path in effect.names)

    def _folder_of(self, path: Path) -> Path | None:
        return next((each for each in (self.root, *self.directories) if holds(each, path)), None)

    def _is_secret(self, path: Path) -> bool:
        return self._is_in(path, self.secret) or bool(_ENVIRONMENT.fullmatch(str(path)))

    def _is_in(self, path: Path, places: Sequence[Path]) -> bool:
        """Whether the path is in one of the places.

        A place that contains the whole workspace does not count for the workspace's files.
        """
        name = f"{path}/".casefold()  # On a disk that ignores case, ~/.SSH is ~/.ssh.
        found = (each for each in places if name.startswith(f"{each}/".casefold()))
        return any(not (holds(each, self.root) and holds(self.root, path)) for each in found)


def ruling(rules: Sequence[Rule]) -> Ask | Deny | None:
    """The decision of these deny and ask rules. Deny beats ask, whichever file it is in."""
    if denying := next((rule for rule in rules if rule.action == "deny"), None):
        return Deny(f"{denying} forbids it")
    if not rules:
        return None
    rule = rules[0]
    return Ask(f"The ask rule {quoted(rule.text)} in {quoted(rule.source)} covers it.", firm=True)


def quoted(text: object) -> str:
    """Quote text for a question's Markdown: paths and rules come from the model or project."""
    return code(inert(str(text)))
