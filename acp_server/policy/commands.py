"""Decisions on a shell command: whether it runs, and on which side of the sandbox."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from acp_server.core.effects import Read, Run, Write
from acp_server.policy.decisions import Allow, Ask, Decision, Deny
from acp_server.policy.files import CHANGES_NOTHING, FilePolicy, quoted, ruling
from acp_server.policy.reach import Reach
from acp_server.policy.rules import Rule, exact_command, touches
from acp_server.policy.shell import read_only
from acp_server.policy.shell.git import GitUse, git_uses
from acp_server.policy.shell.operands import Places
from acp_server.policy.shell.parsing import Simple, analyse
from acp_server.policy.shell.repositories import runs_programs
from acp_server.policy.shell.wrappers import (
    program_of,
    sets_only_harmless_variables,
    spellings,
    unwrapped,
    within,
)
from acp_server.policy.suggestions import suggestion
from acp_server.sandbox import Support

EVERYDAY_GIT = "Git(everyday)"
_NEVER_BY_WILDCARD = ("watch", "setsid", "ionice", "flock")
_COVERING = ("bubblewrap", "seatbelt")  # The sandboxes that can hide a file.
_LONGEST_RULE = 200  # A longer one could not be read in an option's label.

Access = TypeVar("Access", Read, Write)


class CommandCase:
    """Checks one command against the rules. `_by_rules` shows the order of precedence."""

    def __init__(
        self, files: FilePolicy, sandbox: Support, tool: str, run: Run, reach: Reach
    ) -> None:
        self._reach = reach
        self._files = files
        self._sandbox = sandbox
        self._tool = tool
        self._run = run
        self._script = analyse(run.command)
        self._places = Places(run.command, run.folder or files.root)
        self._restricting = [rule for rule in files.rules if rule.action != "allow"]

    def decide(self) -> Decision:
        decision, exposed = self._by_rules(), self._reach.unless_covered
        if not exposed or isinstance(decision, Deny):
            return decision
        leaves = decision.outside if isinstance(decision, Allow) else decision.sandbox == "outside"
        if leaves or self._sandbox.backend not in _COVERING or self._files.mode == "full":
            return exposed
        return replace(decision, sandbox="inside") if isinstance(decision, Ask) else decision

    def _by_rules(self) -> Decision:
        mode, restriction = self._files.mode, self._restriction()
        if isinstance(restriction, Deny):
            return restriction
        harmless = self._run.in_copy and self._sandbox.backend is not None
        if mode == "plan" and (self._run.unsandboxed or not (harmless or self._only_reads())):
            return CHANGES_NOTHING
        if mode == "full":
            decision: Decision = Allow(outside=True)
        else:
            decision = self._by_allowance()
        if restriction and not isinstance(decision, Deny):
            leaves = (
                decision.outside if isinstance(decision, Allow) else decision.sandbox == "outside"
            )
            return self._ask(restriction.reason, firm=True, outside=leaves)
        return decision

    def _by_allowance(self) -> Decision:
        confined = self._sandbox.backend is not None
        if protected := next(filter(self._files.is_protected, self._writes), None):
            reason = f"It writes to {quoted(protected.path)}, which is protected."
            return self._ask(reason, firm=True, outside=True)
        if self._is_let_out():
            return Allow(outside=True)
        if stray := next(filter(self._strays, self._writes), None):
            reason = f"It writes to {quoted(stray.path)}, outside the workspace."
            return self._ask(reason, outside=True)
        if confined and self._run.unsandboxed:
            reason = "It asks to run outside the sandbox, with your network, keys and files."
            return self._ask(reason, outside=True)
        if confined and (git := self._git()):
            return git
        unasked = self._files.mode == "auto" or self._run.in_copy
        if confined and unasked and self._script.parsed:
            return Allow()
        if self._missing(("Bash", "Unsandboxed")) == []:
            return Allow()
        reasons = [f"No rule can cover it: {self._script.problem}."] if self._script.problem else []
        if not confined and self._files.mode == "auto":
            reasons.append(self._sandbox.describe())
        return self._ask(" ".join(reasons))

    def _git(self) -> Decision | None:
        """The question for git commands that no rule covers. Allowed ones can write `.git`."""
        needs = {
            use.need
            for part in self._script.commands
            for use in git_uses(part)
            if not self._allows_git(part, use)
        }
        if not needs or self._whole_is_allowed(("Bash", "Unsandboxed")):
            return None
        if "outside" in needs:
            reason = "Git needs your keys for this, or writes its settings."
            return self._ask(reason, outside=True)
        if "destructive" in needs:
            return self._ask("It can destroy history or uncommitted work.", firm=True)
        reason = "It changes the repository. Git's hooks run in the sandbox."
        ask = self._ask(reason)
        if not isinstance(ask, Ask) or self._files.mode != "auto":
            return ask
        covers = "commits, branches, merges and stashes, but not what destroys history or pushes"
        reason += f" {quoted(EVERYDAY_GIT)} covers {covers}."
        return Ask(reason, rules=(EVERYDAY_GIT,), sandbox="inside")

    def _allows_git(self, part: Simple, use: GitUse) -> bool:
        """Whether a rule covers it. Beyond everyday git, the rule has to name the verb."""
        if use.need == "everyday":
            return self._is_allowed(part, ("Bash", "Unsandboxed"))
        texts = spellings(unwrapped(part))
        return any(
            (rule.specifier or "").startswith(f"git {use.verb}")
            and any(map(rule.matches_command, texts))
            for rule in self._allowing(("Bash", "Unsandboxed"))
        )

    def _restriction(self) -> Ask | Deny | None:
        if not self._restricting:
            return None
        found = [ruling([r for r in self._restricting if touches(r, self._tool, self._run)])]
        accesses: list[Read | Write] = [*self._reads, *self._writes]
        found += (self._files.restriction("", access) for access in accesses)
        found.append(self._reach.ruling)
        denial = next((each for each in found if isinstance(each, Deny)), None)
        named = all(part.words[0].value is not None for part in self._script.commands if part.words)
        if (self._script.problem or not named) and any(r.tool == "Bash" for r in self._restricting):
            problem = self._script.problem or "its program is only known when it runs"
            found.append(Ask(f"The deny and ask rules cannot be applied: {problem}.", firm=True))
        return denial or next(filter(None, found), None)

    def _ask(self, reason: str, firm: bool = False, outside: bool = False) -> Decision:
        """Build the question. Each "always" option lists only the rules that this command lacks."""
        if self._files.mode == "full":
            return Ask(reason, firm)
        rules = () if firm else self._offer(("Bash", "Unsandboxed"))
        if self._sandbox.backend is None:
            return Ask(reason, firm, () if outside else rules)
        if self._files.mode == "plan":
            return Ask(reason, firm, sandbox="inside")
        if barred := ruling(self._barring()):
            if outside and isinstance(barred, Deny):
                return barred
            return Ask(reason, firm or outside, rules, sandbox="outside" if outside else "inside")
        let_out = () if firm else self._offer(("Unsandboxed",))
        return Ask(reason, firm, rules, False, "outside" if outside else "either", let_out)

    def _offer(self, kinds: tuple[str, ...]) -> tuple[str, ...]:
        missing = None if any(map(self._strays, self._writes)) else self._missing(kinds)
        if missing is None or (not missing and kinds == ("Unsandboxed",)):
            if re.search(r"[$`]", self._run.command):
                return ()  # The same text may do something else next time.
            missing = [f"{kinds[0]}({exact_command(self._run.command.strip())})"]
        text = ", ".join(missing)
        return tuple(missing) if len(text) <= _LONGEST_RULE and text.isprintable() else ()

    def _barring(self) -> list[Rule]:
        rules = (rule for rule in self._restricting if rule.tool == "Unsandboxed")
        return [rule for rule in rules if touches(rule, "", self._run, outside=True)]

    def _is_let_out(self) -> bool:
        """Whether a rule lets the command leave the sandbox. Being read-only is not enough."""
        kinds = ("Unsandboxed",)
        if self._files.mode == "plan" or self._barring():
            return False
        if self._whole_is_allowed(kinds):
            return True
        named = any(self._is_allowed(part, kinds) for part in self._script.commands)
        return named and self._missing(kinds) == [] and not any(map(self._strays, self._writes))

    def _missing(self, kinds: tuple[str, ...]) -> list[str] | None:
        """The rules that it would take to allow every part. None if no such rules would do."""
        if self._whole_is_allowed(kinds):
            return []
        if self._script.problem or not self._places.certain:
            return None
        outside = kinds == ("Unsandboxed",)
        missing = []
        for part in self._script.commands:
            if self._is_free(part, outside) or self._is_allowed(part, kinds):
                continue
            if not part.words or not sets_only_harmless_variables(part):
                return None
            if not outside and self._is_everyday_git(part):
                missing.append(EVERYDAY_GIT)
                continue
            rule = suggestion(unwrapped(part), exact=self._tool != "shell")
            if rule is None:
                return None
            missing.append(f"{kinds[0]}({rule})")
        if any(self._places.expand(each.target) is None for each in self._script.redirects):
            return None
        for access in self._redirected():
            writes = isinstance(access, Write)
            if not self._may(access, outside or writes):  # Also a write to the private /tmp.
                kind = "Edit" if writes else "Read"
                missing.append(f"{kind}({self._files.exact(access.path)})")
        return list(dict.fromkeys(missing))

    def _allowing(self, kinds: tuple[str, ...]) -> Iterator[Rule]:
        return (r for r in self._files.rules if r.action == "allow" and r.tool in kinds)

    def _whole_is_allowed(self, kinds: tuple[str, ...]) -> bool:
        whole = self._run.command.strip()
        return any(rule.is_exact and rule.matches_command(whole) for rule in self._allowing(kinds))

    def _is_allowed(self, part: Simple, kinds: tuple[str, ...]) -> bool:
        words = unwrapped(part)
        if "Bash" in kinds and any(self._allowing(("Git",))) and self._is_everyday_git(part):
            return True
        sources = [word.source for word in words]
        if not sets_only_harmless_variables(part):  # Then the rule has to spell them out.
            prefix = " ".join(part.assignments)
            rules = (r for r in self._allowing(kinds) if (r.specifier or prefix).startswith(prefix))
            return any(rule.matches_command(" ".join([prefix, *sources])) for rule in rules)
        texts = {" ".join(sources)}
        if all(word.text.split() == [word.text] and word.pattern is None for word in words):
            texts.add(" ".join(word.text for word in words))
        needs_exact = bool(words) and program_of(words) in _NEVER_BY_WILDCARD
        if words and program_of(words) == "find":
            argv = self._places.argv(words)
            needs_exact = argv is None or not read_only.FIND_ACTS.isdisjoint(argv)
        return any(
            rule.matches_command(text) and (rule.is_exact or not needs_exact)
            for rule in self._allowing(kinds)
            for text in texts
        )

    def _is_everyday_git(self, part: Simple) -> bool:
        """Whether the rule for everyday git covers this part. It holds only in the sandbox."""
        if not (self._sandbox.backend and part.words):
            return False
        # In other modes, `bash -c "git add .; ./other"` must not pass for git.
        direct = self._files.mode == "auto" or (
            unwrapped(part)[0].text == "git" and sets_only_harmless_variables(part)
        )
        return direct and {use.need for use in git_uses(part)} == {"everyday"}

    def _only_reads(self) -> bool:
        targets = [each.target for each in self._script.redirects if each.writes]
        known = not self._script.problem and all(each.value is not None for each in targets)
        return known and not self._writes and all(map(self._reads_only, self._script.commands))

    def _reads_only(self, part: Simple) -> bool:
        words = unwrapped(part)
        if not sets_only_harmless_variables(part):
            return False
        if not words or words[0].source in read_only.OPEN_NOTHING:
            return True
        argv = self._places.argv(words)
        return argv is not None and words[0].pattern is None and read_only.only_reads(argv)

    def _is_free(self, part: Simple, outside: bool) -> bool:
        """Whether it only reads, and only what `read_file` could read unasked."""
        words = unwrapped(part)
        if not self._reads_only(part) or not words:
            return self._reads_only(part)
        folders = [Path(os.path.realpath(folder)) for folder in self._places.folders]
        if not all(self._may(Read(folder), outside) for folder in folders if folder.is_dir()):
            return False
        if words[0].text == "git" and any(map(runs_programs, folders)):
            return False
        if read_only.searches_folders(self._places.argv(words) or [""]):
            covered = not outside and self._sandbox.backend in _COVERING
            if not covered and any(map(self._files.is_inside, self._files.secret)):
                return False
        return all(self._may(_access(Read, path), outside) for path in self._places.named(words))

    def _may(self, access: Read | Write, outside: bool) -> bool:
        private = not outside and self._is_private(access)
        return private or isinstance(self._files.decide("", access), Allow)

    def _strays(self, write: Write) -> bool:
        return not self._files.is_inside(write.path) and not self._may(write, outside=False)

    def _is_private(self, access: Read | Write) -> bool:
        """Whether the sandbox puts it in its own /tmp, rather than beside a workspace there."""
        parts = access.path.parts
        beside = any(parts[:3] == each.parts[:3] for each in (self._files.root, Path.home()))
        own = self._sandbox.backend == "bubblewrap" and not self._run.unsandboxed
        return own and parts[:2] == ("/", "tmp") and not beside and access.link is None

    def _redirected(self) -> Iterator[Read | Write]:
        for redirect in self._script.redirects:
            for name in self._places.expand(redirect.target) or ():
                for path in self._places.paths(name):
                    yield _access(Write, path) if redirect.writes else _access(Read, path)

    @cached_property
    def _reads(self) -> list[Read]:
        found = {
            p for part in self._script.commands for w in within(part) for p in self._places.named(w)
        }
        redirected = [each for each in self._redirected() if isinstance(each, Read)]
        return [*redirected, *(_access(Read, path) for path in sorted(found))]

    @cached_property
    def _writes(self) -> list[Write]:
        parts = [unwrapped(part) for part in self._script.commands if part.words]
        found = {path for words in parts for path in self._places.written(words)}
        redirected = [each for each in self._redirected() if isinstance(each, Write)]
        return [*redirected, *(_access(Write, path) for path in sorted(found))]


def _access(kind: type[Access], spelled: Path) -> Access:
    real, plain = Path(os.path.realpath(spelled)), Path(os.path.normpath(spelled))
    return kind(real, None if plain == real else plain)
