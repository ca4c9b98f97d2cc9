"""`/permissions`: lists the rules, explains a decision, and revokes what was granted."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from anyio.to_thread import run_sync

from acp_server.config.grants import grants_file
from acp_server.core.effects import Effect, Fetch, Read, Run, Start, Use, Write
from acp_server.core.errors import UsageError
from acp_server.core.events import CommandInfo
from acp_server.core.patterns import lazy_pattern
from acp_server.core.text import code, count, inert, literal
from acp_server.features.permissions import rulebook
from acp_server.features.permissions.rules import Rules
from acp_server.policy.decisions import Allow, Deny
from acp_server.policy.modes import MODES
from acp_server.policy.rules import touches
from acp_server.session.commands import Command
from acp_server.session.options import Options
from acp_server.session.project import Project
from acp_server.workspace.workspace import Workspace

_USAGE = (
    "`/permissions explain git push` or `explain Edit(src/app.py)` says what would happen. "
    "`/permissions revoke RULE`, `revoke all` and `revoke trust` take back what you granted."
)
_SUBJECT = lazy_pattern(
    r"(Bash|Unsandboxed|Read|Edit|Write|WebFetch|Agent|Task|Skill)\((.+)\)", re.DOTALL
)
_TRUST = {True: "trusted", False: "not trusted", None: "not asked yet"}


@dataclass
class PermissionsCommand:
    """Answers `/permissions`."""

    rules: Rules
    project: Project
    workspace: Workspace
    options: Options

    def command(self) -> Command:
        hint = "[explain RULE | revoke RULE | revoke all | revoke trust]"
        return Command(
            CommandInfo("permissions", "List, explain or revoke permissions", hint), self.run
        )

    async def run(self, arguments: str) -> str:
        await self.options.reload_settings()
        await run_sync(lambda: self.rules.sandbox.support)
        verb, _, rest = arguments.partition(" ")
        self.rules.refresh()
        try:
            if verb == "explain" and rest.strip():
                return await run_sync(self._explain, rest.strip())
            if verb == "revoke" and rest.strip():
                return self._revoke(rest.strip().strip("`"))
            return "\n".join(self._listing()) if verb in ("", "list") else _USAGE
        finally:
            self.rules.refresh()

    def _listing(self) -> Iterator[str]:
        mode, book = self.options.mode(), self.rules.book
        yield f"The mode is {code(mode)}. {MODES[mode]}\n"
        yield literal(self.rules.sandbox.support.describe()) + (
            " This mode does not use it.\n" if mode == "full" else "\n"
        )
        for action in ("deny", "ask", "allow"):
            rules = ((rule.text, rule.source) for rule in book.rules if rule.action == action)
            for text, source in dict.fromkeys(rules):
                yield f"- {action} {code(inert(text))}, from {literal(source)}"
        yield from (f"- work in {code(inert(str(folder)))}" for folder in book.directories)
        yield "" if book.rules else "There are no rules.\n"
        for want in self.project.trust_requests():
            where = code(inert(self.workspace.label(want.source)))
            answer = _TRUST[self.project.trust.answer(want)]
            yield f"The project's {want.kind} in {where}: {answer}.\n"
        yield from (f"{literal(warning)}\n" for warning in book.warnings)
        yield f"Your answers are saved in {code(str(grants_file(self.project.root)))}. {_USAGE}"

    def _explain(self, subject: str) -> str:
        tool, effect = self._effect(subject)
        decision = self.rules.policy().decide(tool, effect)
        shown = f"In {code(self.options.mode())} mode, {code(inert(subject))}"
        if isinstance(decision, Deny):
            return f"{shown} is denied: {literal(decision.reason)}."
        if not isinstance(decision, Allow):
            lacking = decision.outside_rules if decision.sandbox == "outside" else decision.rules
            cure = (
                f"It lacks {', '.join(code(inert(rule)) for rule in lacking)}." if lacking else ""
            )
            return " ".join(filter(None, (f"{shown} needs approval.", decision.reason, cure)))
        place = ""
        if isinstance(effect, Run):
            confined = not decision.outside and self.rules.sandbox.support.backend
            place = " inside the sandbox" if confined else " with no sandbox"
        allowing = (rule for rule in self.rules.book.rules if rule.action == "allow")
        rules = [
            literal(str(rule)) for rule in allowing if touches(rule, tool, effect, outside=True)
        ]
        why = f"See {', and '.join(rules)}." if rules else "The mode allows it."
        return f"{shown} is allowed{place}. {why}"

    def _effect(self, subject: str) -> tuple[str, Effect]:
        found = _SUBJECT.fullmatch(subject)
        kind, text = found.groups() if found else ("Bash", subject)
        if subject.startswith("mcp__"):
            return subject, Use(subject)
        if subject == "WebSearch":
            return "web_search", Fetch("")
        if kind in ("Agent", "Task", "Skill"):
            return "skill" if kind == "Skill" else "subagent", Start((text, text.lower()))
        if kind == "WebFetch":
            return "web_fetch", Fetch(text.replace("domain:", "https://"))
        if kind in ("Bash", "Unsandboxed"):
            return "shell", Run(text, unsandboxed=kind == "Unsandboxed")
        path, link = self.workspace.resolve(text), self.workspace.link(text)
        return (
            ("read_file", Read(path, link)) if kind == "Read" else ("edit_file", Write(path, link))
        )

    def _revoke(self, subject: str) -> str:
        if subject == "trust":
            self.project.trust.forget()
            flag = " `--trust` still holds for this run." if self.project.flags.trust else ""
            return f"The project is no longer trusted. The next prompt asks again.{flag}"
        rules = [rule for rule in self.rules.book.rules if subject in ("all", rule.text)]
        own = {
            rule.text for rule in rules if rule.source in (rulebook.SAVED, rulebook.THIS_SESSION)
        }
        if own:
            self.rules.revoke(own)
        if own or subject == "all":
            return f"Revoked {count(len(own), 'rule')}."
        if any(rule.source.endswith(rulebook.HELD) for rule in rules):
            self.rules.release(subject)
            return "Revoked 1 rule."
        if rules:
            raise UsageError(
                f"That rule is in {literal(rules[0].source)}. Edit the file to remove it."
            )
        raise UsageError(f"There is no rule {code(inert(subject))}. `/permissions` lists them.")
