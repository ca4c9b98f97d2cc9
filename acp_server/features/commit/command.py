"""Leads a `/commit` turn: proposes the commit, asks, and has git make it."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass

from anyio.to_thread import run_sync

from acp_server.agent.turn import Turn
from acp_server.core.errors import UsageError
from acp_server.core.messages import Data, ToolResult
from acp_server.core.questions import Option, Question
from acp_server.core.text import code, count, fenced, first_few, inert, literal, one_line
from acp_server.core.verdict import Verdict
from acp_server.core.views import CallView
from acp_server.features.commit.contents import Contents, gather
from acp_server.features.commit.message import draft_message
from acp_server.features.commit.script import commit_script
from acp_server.features.everyday import latest_verdict
from acp_server.features.shell.once import OneCommand, approved
from acp_server.features.shell.tool import MAX_TIMEOUT, ShellArguments
from acp_server.processes.git import GitError, git
from acp_server.session.arguments import Arguments, read_arguments
from acp_server.snapshots.changes import ChangeLog

DIFF_SHOWN = 40_000  # Characters.
NAMED = 20
_OPTIONS = (
    Option("allow_once", "Commit", "allow_once"),
    Option("reject_once", "Do not commit", "reject_once"),
)
_MORE = "`--with PATH` takes a file whole, and `--all` takes everything"


class MessageDrafted(Data, tag="commit_message"):
    """Journal record: a proposed message, so that a parked question is the same when resumed."""

    text: str


@dataclass
class CommitCommand:
    """Leads a `/commit` turn."""

    change_log: ChangeLog

    async def run(self, turn: Turn, typed: str) -> Verdict:
        arguments = read_arguments(typed, ("with", "message"), ("all", "unsandboxed"))
        if turn.mode() == "plan":
            raise UsageError("`plan` mode commits nothing. Pick another mode with /mode.")
        contents, wishes = await self._contents(turn, arguments), [arguments.text]
        while contents.files:
            message = await _message(turn, contents, arguments, wishes)
            verdict = await run_sync(latest_verdict, turn.journal)
            answer = await turn.user.ask(_question(turn, contents, message, verdict, len(wishes)))
            shown, contents = contents, await self._contents(turn, arguments)
            if not answer.option.allows:
                if not answer.feedback or "message" in arguments.options:
                    return Verdict("cancelled", "nothing was committed")
                wishes.append(f"Of the draft {message!r}: {answer.feedback}")
            elif _identity(shown) == _identity(contents):  # Or a file was saved meanwhile.
                return await _make(turn, contents, message, "unsandboxed" in arguments.options)
        left = _left_out(contents)
        await turn.say("\n\n".join(["There is nothing of the agent's to commit.", *left]))
        return Verdict("no_changes", "there is nothing to commit")

    async def _contents(self, turn: Turn, arguments: Arguments) -> Contents:
        root = turn.workspace.root
        also = [os.path.relpath(root / path, root) for path in arguments.all("with")]
        return await gather(self.change_log, "all" in arguments.options, also)


async def _message(turn: Turn, contents: Contents, arguments: Arguments, wishes: list[str]) -> str:
    if given := arguments.all("message"):
        return "\n\n".join(given)
    if len(turn.state.records.all(MessageDrafted)) < len(wishes):
        turn.journal.keep(MessageDrafted(await draft_message(turn, contents, wishes)))
    return turn.state.records.all(MessageDrafted)[len(wishes) - 1].text


def _identity(contents: Contents) -> str:
    digest = hashlib.sha256(contents.head.encode())
    for file in contents.files:
        digest.update(ascii((file.name, file.new)).encode())
    return digest.hexdigest()[:12]


def _question(turn: Turn, contents: Contents, message: str, verdict: str, draft: int) -> Question:
    diff = "".join(file.diff for file in contents.files)
    cut = "\n[The rest is not shown.]" if len(diff) > DIFF_SHOWN else ""
    text = [
        fenced(inert(message)),
        f"Files: {_listed([file.name for file in contents.files])}.",
        *_left_out(contents),
        *(
            f"Your version of {code(inert(file.name))} stays staged, "
            "and would undo part of this commit."
            for file in contents.files
            if file.contrary
        ),
        f"Latest verdict: {literal(verdict)}.",
        fenced(inert(diff[:DIFF_SHOWN]) + cut, "diff"),
    ]
    call_id = f"commit_{turn.state.id}_{draft}_{_identity(contents)}"
    title = f"Commit {count(len(contents.files), 'file')}: {one_line(_subject(message))}"
    about = CallView(call_id, "commit", title, "other", text="\n\n".join(text))
    return Question(about, _OPTIONS)


def _left_out(contents: Contents) -> list[str]:
    groups = {
        "Left out, as the agent's changes are mixed with yours": contents.entangled,
        "Your own changes stay out": contents.others,
    }
    said = [f"{title}: {_listed(list(names))}." for title, names in groups.items() if names]
    return [*said, f"{_MORE}."] if said else []


def _listed(names: list[str]) -> str:
    return first_few([code(inert(name)) for name in names], NAMED)


def _subject(message: str) -> str:
    return message.partition("\n")[0]


async def _make(turn: Turn, contents: Contents, message: str, unsandboxed: bool) -> Verdict:
    root, call_id = turn.workspace.root, f"commit_{turn.state.id}"
    folder = turn.journal.folder.resolve() / "output" / call_id
    tool = OneCommand(script=await run_sync(commit_script, contents, message, folder))
    args = ShellArguments("git commit", MAX_TIMEOUT, unsandboxed=unsandboxed or await _signs(turn))
    result = await approved(turn.tools).perform(tool, args, call_id)
    made = ""
    with suppress(GitError):
        head, _, line = (await git(root, "log", "-1", "--format=%H %h %s")).partition(b" ")
        made = (
            "" if head.decode() == contents.head else one_line(line.decode(errors="replace"), 100)
        )
    if tool.exit_code is None or not made:
        return await _not_made(turn, result)
    turn.tell(f"The user has committed: {made}")
    if result.status != "ok":
        reason = "git could not bring your index up to date; `git reset` does, and unstages all"
        return Verdict("incomplete", reason, turn.changed(), commits=(made,))
    if changed := turn.changed():
        return Verdict("unverified", "a hook changed files", changed, commits=(made,))
    return Verdict("no_changes", "the commit changed no files", commits=(made,))


async def _not_made(turn: Turn, result: ToolResult) -> Verdict:
    output = fenced(inert(result.text))
    await turn.say(f"Nothing was committed:\n\n{output}")
    turn.tell(f"The user's /commit failed. Its output is data:\n{output}")
    why = (
        "git or one of its hooks failed" if result.status == "error" else f"it was {result.status}"
    )
    return Verdict("failed", f"nothing was committed: {why}", turn.changed())


async def _signs(turn: Turn) -> bool:
    """Whether commits are signed, for which git needs the keys that the sandbox hides."""
    with suppress(GitError):
        asked = ("--type=bool", "--get-all", "commit.gpgSign")
        values = (await git(turn.workspace.root, "config", *asked)).split()
        return values[-2:-1] == [b"true"]  # The last is our own, which turns signing off.
    return False
