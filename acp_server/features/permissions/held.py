"""Keeps deny and ask rules in force when a command takes their file away, as `git stash -u` can."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from acp_server.config.permissions import RuleFile
from acp_server.core.messages import Data
from acp_server.journal.journal import Journal


class HeldRule(Data):
    """A deny or ask rule, with what is needed to apply it without its file."""

    action: Literal["deny", "ask"]
    text: str
    path: str
    scope: str
    anchor: str = ""

    def as_file(self) -> RuleFile:
        return RuleFile(
            Path(self.path), Path(self.anchor) if self.anchor else None, scope=self.scope
        )


class HeldRules(Data, tag="held_rules"):
    """The rules that commands have removed in this session. The latest record is the whole list."""

    rules: tuple[HeldRule, ...] = ()


def restrictions_in(files: Iterable[RuleFile]) -> list[HeldRule]:
    return [
        HeldRule(action, text, str(file.path), file.scope, str(file.anchor or ""))
        for file in files
        for action in ("deny", "ask")
        for text in getattr(file, action)
    ]


def held_rules(journal: Journal) -> tuple[HeldRule, ...]:
    return (journal.history.records.last(HeldRules) or HeldRules()).rules


def hold(journal: Journal, rules: Iterable[HeldRule]) -> None:
    if (held := tuple(dict.fromkeys(rules))) != held_rules(journal):
        journal.keep(HeldRules(held), lasting=True)
