"""Gets one sample at a time, from any server."""

from msgspec.structs import replace

from acp_server.core.errors import ContextOverflow
from acp_server.core.events import Notice
from acp_server.core.frontend import User
from acp_server.core.model import Delta, Model, Restart
from acp_server.features.fix import prompts
from acp_server.features.fix.prompts import FailureShown
from acp_server.features.fix.schedule import SampleTarget
from acp_server.source import splicing
from acp_server.source.splicing import Dropped, Sample

CUT_OFF = Dropped("was cut off")
TOO_LONG = Dropped("did not fit the model's window")


class _Enough(Exception):
    """The rest of the reply is not worth waiting for."""


async def draw(
    model: Model,
    user: User,
    evidence: FailureShown,
    ask: SampleTarget,
    source: str,
    seed: int | None,
) -> Sample | Dropped:
    function, line = ask.function, ask.line
    request = (
        prompts.for_line(evidence, function, line)
        if line
        else prompts.for_function(evidence, function)
    )
    # First the model's best guess, then more and more variety.
    request = replace(request, temperature=min(0.6 + 0.3 * ask.repeats, 1), seed=seed)
    longest = 2 * len(line.text if line else function.code) + (120 if line else 600)
    text = ""

    async def listen(piece: Delta | Restart | Notice) -> None:
        nonlocal text
        match piece:
            case Delta("text", more):
                text += more
                if len(text) > longest:
                    raise _Enough
                if "\n" in more and _goes_on_after_code(text, ask, source):
                    raise _Enough
            case Restart():
                text = ""
            case Notice():
                await user.emit(piece)

    try:
        reply = await model.reply(request, listen)
        text, whole = reply.text, reply.finish == "stop"
    except _Enough:
        whole = False
    except ContextOverflow:
        return TOO_LONG
    code = text if whole else splicing.finished_blocks(text)
    return _spliced(code, ask, source) if code or whole else CUT_OFF


def _goes_on_after_code(text: str, ask: SampleTarget, source: str) -> bool:
    """Whether the reply already holds usable code, so that the rest can be skipped.

    Small models explain at length, whatever they were told.
    """
    code = splicing.finished_blocks(text)
    return bool(code) and isinstance(_spliced(code, ask, source), Sample)


def _spliced(code: str, ask: SampleTarget, source: str) -> Sample | Dropped:
    if ask.line:
        return splicing.with_line(source, ask.function, ask.line, code)
    return splicing.with_function(source, ask.function, code)
