"""`/init`: drafts the project's AGENTS.md, and runs each command that the draft names.

Invariant: a new command reaches the file only if it has run, in a copy of the project. One that
failed says so beside it.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from anyio.to_thread import run_sync

from acp_server.agent.turn import Turn
from acp_server.core.agents import AgentDefinition
from acp_server.core.effects import Change, Write
from acp_server.core.errors import TurnStopped, UsageError
from acp_server.core.messages import Data
from acp_server.core.text import code, count, fenced, inert
from acp_server.core.turns import Goal
from acp_server.core.verdict import Verdict
from acp_server.features.shell.once import OneCommand
from acp_server.features.shell.tool import ShellArguments
from acp_server.features.subagents.delegation import Assignment, Delegation
from acp_server.features.subagents.errands import Errand
from acp_server.features.subagents.merging import merged
from acp_server.tools.call import Call
from acp_server.tools.tool import Intent, Proposal, Tool
from acp_server.verify.discovery import project_environment
from acp_server.workspace.workspace import Workspace

NAME = "AGENTS.md"
MOST_COMMANDS = 12
_NOT_FOUND = 127
_AUTHOR = AgentDefinition("init", "drafts AGENTS.md", mode="plan")
_PROMPT = """\
Draft this project's AGENTS.md, which tells a coding agent how to work here. First read the \
README, the manifests, the CI set-up and some code. In at most 40 lines, give what an agent \
cannot guess: the layout, the conventions, and how to test (all, and one file), lint and build.
Put each command on one line of an ```sh block. They will be run from the top folder, so use no \
placeholders, and leave out whatever installs, publishes or never ends.
Reply with only the file's text, starting with a heading."""
_SHELLS = ("sh", "bash", "shell", "zsh", "console")
_FENCE = re.compile(r"\s*(?:`{3,}|~{3,})\s*(\w*)")
_WRAPPED = re.compile(r"(`{3,})(?:markdown|md)\s*\n(.*)\n\1", re.DOTALL)


class CommandTried(Data, tag="init_command"):
    """Journal record: how one of the draft's commands ended. No exit code means it did not run."""

    command: str
    exit_code: int | None = None


@dataclass
class InitCommand:
    """Leads an `/init` turn."""

    delegation: Delegation

    async def run(self, turn: Turn, wishes: str) -> Verdict:
        if turn.mode() == "plan":
            raise UsageError(f"`plan` mode writes no {NAME}. Pick another mode with /mode.")
        old = await turn.workspace.read(turn.workspace.root / NAME)
        job = Assignment("init", _AUTHOR, await _prompt(turn, old, wishes), Goal(read_only=True))
        draft = unwrapped(await Errand(self.delegation, job).answer(turn, f"Draft {NAME}"))
        if not draft:
            raise TurnStopped("empty", f"the model's reply holds no draft of {NAME}")
        known = {command for _, command in commands_in(old or "")}
        named = list(dict.fromkeys(command for _, command in commands_in(draft)))
        codes = dict.fromkeys(named) | await _try_all(turn, named[:MOST_COMMANDS])
        text = annotated(draft, {c: exit_code for c, exit_code in codes.items() if c not in known})
        await turn.tools.perform(_Save(old), text, f"init_{turn.state.id}_save")
        if codes:
            await turn.say("\n".join(f"- {code(inert(c))}: {_how(n)}" for c, n in codes.items()))
        if not (changed := turn.changed()):
            return Verdict("no_changes", f"{NAME} was not changed")
        passed = f"{sum(each == 0 for each in codes.values())} of {count(len(codes), 'command')}"
        return Verdict("unverified", f"{passed} passed; the rest of {NAME} is a draft", changed)


async def _prompt(turn: Turn, old: str | None, wishes: str) -> str:
    found = await run_sync(project_environment, turn.workspace.root, turn.settings.check)
    said = [
        _PROMPT,
        f"The tests seem to run with:\n{fenced(found.check, 'sh')}" if found.check else "",
        f"There is an {NAME} already. Read it, and keep all that is still true." if old else "",
        f"The user adds: {wishes}" if wishes else "",
    ]
    return "\n\n".join(filter(None, said))


async def _try_all(turn: Turn, commands: list[str]) -> dict[str, int | None]:
    done = {each.command for each in turn.state.records.all(CommandTried)}
    for number, command in enumerate(commands):
        if command not in done:
            tool = OneCommand(in_copy=True)
            run = ShellArguments(command, turn.settings.checks.timeout)
            await turn.tools.perform(tool, run, f"init_{turn.state.id}_{number}")
            turn.journal.keep(CommandTried(command, tool.exit_code))
    return {each.command: each.exit_code for each in turn.state.records.all(CommandTried)}


def _how(exit_code: int | None) -> str:
    words = {0: "passed", None: "not run", _NOT_FOUND: "not found"}
    return words.get(exit_code, f"failed with exit code {exit_code}")


def unwrapped(reply: str) -> str:
    """The file's text, without a code block around it or words before its first heading."""
    text = found[2] if (found := _WRAPPED.search(reply)) else reply
    heading = re.search(r"^#+ ", text, re.MULTILINE)
    return f"{text[heading.start() :].strip()}\n" if heading else ""


def commands_in(text: str) -> Iterator[tuple[range, str]]:
    """Each command in the shell blocks of a Markdown text, with the indexes of its lines."""
    language: str | None = None
    begun: list[str] = []
    for at, line in enumerate(text.split("\n")):
        if fence := _FENCE.match(line):
            language, begun = fence[1].lower() if language is None else None, []
        elif language in _SHELLS and line.endswith("\\"):
            begun.append(line[:-1].strip())
        elif language in _SHELLS:
            command = " ".join([*begun, line.strip()]).removeprefix("$ ")
            if command and not command.startswith("#"):
                yield range(at - len(begun), at + 1), command
            begun = []


def annotated(text: str, codes: Mapping[str, int | None]) -> str:
    """Mark the commands that failed, and drop those that could not be run."""
    lines = text.split("\n")
    for span, command in reversed(list(commands_in(text))):
        if (exit_code := codes.get(command, 0)) in (None, _NOT_FOUND):
            del lines[span.start : span.stop]
        elif exit_code:
            lines[span[-1]] += f"  # {_how(exit_code)} when this was written"
    return "\n".join(lines)


@dataclass
class _Save(Tool[str]):
    """Proposes the draft, with whatever the user has written in the file meanwhile."""

    name = "init"
    arguments = str
    kind = "edit"

    old: str | None

    def intent(self, args: str, workspace: Workspace) -> Intent:
        return Intent(f"Write {NAME}", (Write(workspace.resolve(NAME)),))

    async def run(self, args: str, call: Call) -> Proposal:
        path = call.workspace.resolve(NAME)
        now = await call.workspace.read(path)
        return Proposal((Change(str(path), now, await run_sync(merged, self.old, now, args)),))
