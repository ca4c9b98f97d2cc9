"""A session's rules: gathered from the files, from what the user saved, and from the turn."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from acp_server.config.grants import load_grants, update_grants
from acp_server.config.loading import own_rule_files
from acp_server.config.permissions import RuleFile, claude_rule_files
from acp_server.core.messages import Data
from acp_server.policy.offers import Offer
from acp_server.policy.rules import Action, Rule, TurnRules, parse_rule, stand_ins
from acp_server.sandbox.places import granted_places

if TYPE_CHECKING:
    from acp_server.session.session import Session

THIS_SESSION = "this session"
SAVED = "your saved answers"


class SessionRules(Data, tag="session_rules"):
    """The latest record is the whole list."""

    allow: tuple[str, ...] = ()


class Rulebook:
    """Read when it is made. A subagent has its parent's rules, applied to its own workspace."""

    def __init__(self, session: "Session") -> None:
        self._session = session
        self.rules: list[Rule] = []
        self.directories: list[Path] = []
        files, self.warnings = claude_rule_files(session.project)
        for file in (*own_rule_files(session.project), *files):
            self._add_file(file)
        self._add("allow", load_grants(session.project).allow, SAVED)
        self._add("allow", _session_rules(session), THIS_SESSION)
        for each in session.lineage:
            turn = each.history.turn
            for record in turn.records.all(TurnRules) if turn.running else ():
                self._add("deny", record.deny, record.source)
                # What a subagent loads cannot give it more than its parent has.
                self._add("allow", () if each.parent else record.allow, record.source)

    def _add_file(self, file: RuleFile) -> None:
        project = self._session.project
        source = str(file.path.relative_to(project) if project in file.path.parents else file.path)
        self._add("deny", file.deny, source, file)
        self._add("ask", file.ask, source, file)
        if file.lost:
            self._ask_instead(stand_ins(file.lost, alone=False), source)
        if (file.allow or file.directories) and file.counts(self._session.trust.grants):
            self._add("allow", file.allow, source, file)
            self.directories += granted_places(project, file.directories)

    def _add(
        self, action: Action, texts: Iterable[str], source: str, file: RuleFile | None = None
    ) -> None:
        session, anchor = self._session, file.anchor if file else None
        roots = {session.workspace.root, *([] if action == "allow" else [session.project])}
        for text in texts:
            try:
                self.rules += [parse_rule(text, action, source, at, anchor or at) for at in roots]
            except ValueError as error:
                line = file and file.line_of(text)
                place = f"{source}, line {line}" if line else source
                self.warnings.append(f"{place}: the {action} rule {text!r} is ignored: {error}.")
                if action != "allow" and text.strip():
                    self._ask_instead(stand_ins(text, alone=True), source)

    def _ask_instead(self, tools: list[str], source: str) -> None:
        self.warnings.append(f"Until {source} is mended, these are asked: {', '.join(tools)}.")
        self._add("ask", tools, f"{source} (in place of what cannot be read there)")


def save(session: "Session", offer: Offer) -> None:
    def extended(rules: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*rules, *offer.rules)))

    if offer.for_session:
        _keep(session, extended(_session_rules(session)))
    else:
        update_grants(session.project, lambda old: replace(old, allow=extended(old.allow)))


def revoke(session: "Session", texts: set[str]) -> None:
    def without(rules: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(rule for rule in rules if rule not in texts)

    _keep(session, without(_session_rules(session)))
    update_grants(session.project, lambda old: replace(old, allow=without(old.allow)))


def _session_rules(session: "Session") -> tuple[str, ...]:
    return (session.lineage[-1].history.records.last(SessionRules) or SessionRules()).allow


def _keep(session: "Session", rules: tuple[str, ...]) -> None:
    session.lineage[-1].journal.keep(SessionRules(rules), lasting=True)
