"""A session's rules: gathered from the files, from what the user saved, and from the turn."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec.structs import replace

from acp_server.config.grants import load_grants, update_grants
from acp_server.config.loading import own_rule_files
from acp_server.config.permissions import RuleFile, claude_rule_files
from acp_server.core.messages import Data
from acp_server.core.repository import owning_folder, project_root
from acp_server.features.permissions.held import held_rules, restrictions_in
from acp_server.journal.journal import Journal
from acp_server.policy.offers import Offer
from acp_server.policy.rules import Action, Rule, TurnRules, parse_rule, stand_ins
from acp_server.sandbox.places import granted_places
from acp_server.session.folders import further_folders
from acp_server.session.project import Project

THIS_SESSION = "this session"
SAVED = "your saved answers"
HELD = " (until a command removed it)"
_ANSWERS = (THIS_SESSION, SAVED)


class SessionRules(Data, tag="session_rules"):
    """The allow rules that last for one session. The latest record is the whole list."""

    allow: tuple[str, ...] = ()


class Rulebook:
    """All the rules that apply now. A subagent has its parent's, applied to its own workspace."""

    def __init__(self, project: Project, root: Path, journals: Sequence[Journal]) -> None:
        """`root` is the workspace. `journals` are the session's own and, after it, its parent's."""
        self._project = project
        self._root = root
        self._top = project_root(project.root)
        # Where `/x` is in a saved rule, which holds in all of the project's folders.
        self.saved_anchor = root if self._top == project.root else self._top
        self.rules: list[Rule] = []
        self.directories = granted_places(project.root, further_folders(journals[-1]))
        files, self.warnings = claude_rule_files(project.root)
        files = [*own_rule_files(project.root), *files]
        for file in files:
            self._add_file(file)
        self.restrictions = restrictions_in(files)
        for held in (each for each in held_rules(journals[-1]) if each not in self.restrictions):
            self._add(held.action, [held.text], f"{held.path}{HELD}", held.as_file())
        if locked := project.locks.sandbox_only:
            self._add("deny", ["Unsandboxed"], str(locked))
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
        folder = owning_folder(project, file.path) if file.scope == "project" else project
        inside = folder in file.path.parents and file.scope == "project"
        source = os.path.relpath(file.path, project) if inside else str(file.path)
        self._add("deny", file.deny, source, file)
        self._add("ask", file.ask, source, file)
        if file.lost:
            self._ask_instead(stand_ins(file.lost, alone=False), source)
        if (file.allow or file.directories) and file.counts(self._project.trust.grants):
            self._add("allow", file.allow, source, file)
            self.directories += granted_places(folder, file.directories)

    def _roots(self, action: Action, file: RuleFile | None) -> set[Path]:
        """The folders at which a rule's relative paths start."""
        project, of_project = self._project.root, bool(file and file.scope == "project")
        if file and of_project and (folder := owning_folder(project, file.path)) != project:
            return {folder}
        if action == "allow":
            return {self._root}
        return {self._root, project, *([] if of_project else [self._top])}

    def _add(
        self, action: Action, texts: Collection[str], source: str, file: RuleFile | None = None
    ) -> None:
        if not texts:
            return
        locked = self._project.locks.managed_rules_only
        if locked and action == "allow" and not (file and file.scope == "managed"):
            self.warnings.append(f"The allow rules in {source} are turned off by {locked}.")
            return
        anchor = file.anchor if file else self.saved_anchor if source in _ANSWERS else None
        roots = self._roots(action, file)
        for text in texts:
            try:
                self.rules += [parse_rule(text, action, source, at, anchor or at) for at in roots]
            except ValueError as error:
                line = file and file.line_of(text)
                place = f"{source}, line {line}" if line else source
                self.warnings.append(f"{place}: the {action} rule {text!r} is ignored: {error}.")
                if action != "allow" and text.strip() and (tools := stand_ins(text, alone=True)):
                    self._ask_instead(tools, source)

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
