"""Asks the model for a commit message in the style of the repository's recent ones."""

import re
from collections.abc import Sequence
from contextlib import suppress

from acp_server.agent.turn import Turn
from acp_server.core.effects import Read
from acp_server.core.errors import TurnStopped
from acp_server.core.events import Notice
from acp_server.core.messages import Text, UserMessage
from acp_server.core.model import Delta, Request, Restart
from acp_server.core.text import fenced
from acp_server.core.tokens import clip, shares, text_tokens
from acp_server.features.budget import keep_budget
from acp_server.features.commit.contents import Contents, Included
from acp_server.policy.decisions import Allow
from acp_server.processes.git import GitError, git

EXAMPLES = 10
_MOST_TOKENS = 20_000
_SYSTEM = (
    "Write the commit message for a diff. Match the repository's recent messages in language, "
    "prefixes, case, mood and length, but copy no trailer or ticket number. "
    "Reply with only the message."
)
_WRAPPED = re.compile(r"^(`{3,})\w*\n(.*?)\n\1", re.DOTALL | re.MULTILINE)


async def draft_message(turn: Turn, contents: Contents, wishes: Sequence[str]) -> str:
    await turn.connect()
    await keep_budget(turn)
    room = min(turn.model.info.window // 2, _MOST_TOKENS)
    diffs = [_readable_diff(turn, file) for file in contents.files]
    rooms = shares(room * 2 // 3, list(map(text_tokens, diffs)), [1] * len(diffs))
    parts = {
        "Recent messages": clip(await _recent_messages(turn), room // 5),
        "What the user asked for lately": clip("\n".join(turn.history.requests[-3:]), room // 10),
        "The diff": "".join(map(clip, diffs, rooms)),
        "The user's wishes for the message": "\n".join(filter(None, wishes)),
    }
    prompt = "\n\n".join(f"{title}:\n{fenced(text)}" for title, text in parts.items() if text)

    async def listen(piece: Delta | Restart | Notice) -> None:
        if isinstance(piece, Notice):
            await turn.user.emit(piece)

    request = Request(_SYSTEM, (UserMessage((Text(prompt),)),), purpose="commit")
    reply = await turn.model.reply(request, listen)
    message = (found[2] if (found := _WRAPPED.search(reply.text)) else reply.text).strip()
    if not message or reply.finish != "stop":
        advice = 'the model wrote no whole message; give one with `/commit --message "TEXT"`'
        raise TurnStopped("truncated" if message else "empty", advice)
    return message.replace("\0", "")


def _readable_diff(turn: Turn, file: Included) -> str:
    read = Read(turn.workspace.root / file.name)
    if isinstance(turn.tools.permissions.policy().decide("read_file", read), Allow):
        return file.diff
    return f"{file.name} changed; a rule hides its text.\n"


async def _recent_messages(turn: Turn) -> str:
    with suppress(GitError):
        log = await git(
            turn.workspace.root, "log", f"-{EXAMPLES}", "--no-merges", "-z", "--format=%B"
        )
        messages = log.decode(errors="replace").split("\0")[:-1]
        return "\n---\n".join(clip(message.strip(), 120) for message in messages)
    return ""
