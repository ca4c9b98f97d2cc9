"""Getting a summary from the model, which may fail, ramble or say nothing."""

from collections.abc import Sequence

from acp_server.agent.turn import Turn
from acp_server.core.errors import ModelError
from acp_server.core.events import Notice
from acp_server.core.messages import Data, Message
from acp_server.core.model import Delta, Restart
from acp_server.core.tokens import BYTES_PER_TOKEN
from acp_server.features.compaction.summary import summary_request

SUBSTANTIAL = 80  # Characters. A shorter summary cannot have taken in the earlier one.


class Summary(Data, tag="summary"):
    """The summary of the compacted part of the conversation."""

    text: str
    problem: str = ""  # Why the model added nothing this time.


class _Runaway(Exception):
    pass


async def summarise(
    turn: Turn, messages: Sequence[Message], earlier: str, focus: str, length: int, room: int
) -> Summary:
    asks = [f"The user asks you to focus on: {focus}"] if focus else []
    asks += filter(None, (ask(turn) for ask in turn.parts.summary_asks))
    written = 0

    async def listen(piece: Delta | Restart | Notice) -> None:
        nonlocal written
        match piece:
            case Delta("text", text):
                written += len(text)
                if written > 2 * length * BYTES_PER_TOKEN:
                    raise _Runaway
            case Restart():
                written = 0
            case Notice():
                await turn.user.emit(piece)

    try:
        request = summary_request(messages, earlier, asks, length, room)
        text = (await turn.model.reply(request, listen)).text.strip()
    except _Runaway:
        return Summary(earlier, "its summary was too long")
    except ModelError as error:
        return Summary(earlier, str(error).rstrip("."))
    if not text:
        return Summary(earlier, "its summary was empty")
    if len(text) >= SUBSTANTIAL:
        return Summary(text)
    return Summary(earlier if text in earlier else f"{earlier}\n{text}".strip())
