"""A session's rules: gathered from the files, from what the user saved, and from the turn."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from acp_server.config.grants import load_grants, update_grants
from acp_server.config.loading import own_rule_files
from acp_server.config.permissions import RuleFile, claude_rule_files
from acp_server.core.messages import Data
from acp_server.journal.journal import Journal
from acp_server.policy.offers import Offer
from acp_server.policy.rules import Action, Rule, TurnRules, parse_rule, stand_ins
from acp_server.sandbox.places import granted_places
from acp_server.session.project import Project

THIS_SESSION = "this session"
SAVED = "your saved answers"


class SessionRules(Data, tag="session_rules"):
    """The allow rules that last for one session. The latest record is the whole list."""

    allow: tuple[str, ...] = ()


class Rulebook:
    """All the rules that apply now. A subagent has its parent's, applied to its own workspace."""

    def __init__(self, project: Project, root: Path, journals: Sequence[Journal]) -> None:
        """`root` is the workspace. `journals` are the session's own and, after it, its parent's."""
        self._project = project
        self._root = root
        self.rules: list[Rule] = []
        self.directories: list[Path] = []
        files, self.warnings = claude_rule_files(project.root)
        for file in (*own_rule_files(project.root), *files):
            self._add_file(file)
        self._add("allow", load_grants(project.root).allow, SAVED)
        self._add("allow", _session_rules(journals[-1]), THIS_SESSION)
        for journal in journals:
            turn = journal.history.turn
            for record in turn.records.all(TurnRules) if turn.running else ():
                self._add("deny", record.deny, record.source)
                # What a subagent loads cannot give it more than its parent has.
                self._add("allow", record.allow if journal is journals[-1] else (), record.source)

    def _add_file(self, file: RuleFile) -> None:
        project = self._project.root
        source = str(file.path.relative_to(project) if project in file.path.parents else file.path)
        self._add("deny", file.deny, source, file)
        self._add("ask", file.ask, source, file)
        if file.lost:
            self._ask_instead(stand_ins(file.lost, alone=False), source)
        if (file.allow or file.directories) and file.counts(self._project.trust.grants):
            self._add("allow", file.allow, source, file)
            self.directories += granted_places(project, file.directories)

    def _add(
        self, action: Action, texts: Iterable[str], source: str, file: RuleFile | None = None
    ) -> None:
        anchor = file.anchor if file else None
        roots = {self._root, *([] if action == "allow" else [self._project.root])}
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
        self.warnings.append(f"Until {source} is fixed, these need approval: {', '.join(tools)}.")
        self._add("ask", tools, f"{source} (in place of what cannot be read there)")


def save(project: Path, journal: Journal, offer: Offer) -> None:
    def extended(rules: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*rules, *offer.rules)))

    if offer.for_session:
        _keep(journal, extended(_session_rules(journal)))
    else:
        update_grants(project, lambda old: replace(old, allow=extended(old.allow)))


def revoke(project: Path, journal: Journal, texts: set[str]) -> None:
    def without(rules: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(rule for rule in rules if rule not in texts)

    _keep(journal, without(_session_rules(journal)))
    update_grants(project, lambda old: replace(old, allow=without(old.allow)))


def _session_rules(journal: Journal) -> tuple[str, ...]:
    return (journal.history.records.last(SessionRules) or SessionRules()).allow


def _keep(journal: Journal, rules: tuple[str, ...]) -> None:
    journal.keep(SessionRules(rules), lasting=True)
