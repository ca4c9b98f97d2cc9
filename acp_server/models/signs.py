"""Tables that map a server's errors and finish reasons to what is done about them."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import Literal

from acp_server.core.messages import Data, Finish


class Action(Enum):
    """What is done about an error."""

    ASK_AGAIN = auto()  # The model wrote something that its server could not parse.
    SIGN_IN = auto()
    COMPACT = auto()  # The request has too many tokens.
    SHED_IMAGES = auto()  # It has too many bytes.
    TOOLS_AS_TEXT = auto()
    STOP = auto()  # No credit is left.
    NO_RETRY = auto()  # Whatever the status says.
    DROP_ONE_IMAGE = auto()


# Features that a request can do without: names for `Served.avoid`, which the user also reads.
CHAT_API = "chat completions"
RESPONSES_API = "the Responses API"
DEFERRED_TOOLS = "tools that load later"
DETAILED_SCHEMAS = "the finer points of tools' schemas"
UNSIGNED_CALLS = "unsigned tool calls"
OWN_SIGNATURES = "the model's own thought signatures"


class Sign(Data):
    """A row of the table: an error's words and status, and the action or the feature to drop."""

    words: str  # A regular expression, searched in the whole error whatever its case.
    action: Action | str
    statuses: tuple[int, ...] = ()  # Empty: any.
    unless_status: int = 0


# Earlier rows win. A status that no row covers is retried if HTTP says that it may pass.
SIGNS = (
    Sign(r"tool_use_failed", Action.ASK_AGAIN),
    Sign(r"", Action.SIGN_IN, (401,)),
    Sign(
        r"API_KEY_INVALID|(invalid|incorrect|valid)[ _](x-)?api[ _-]key", Action.SIGN_IN, (400, 403)
    ),
    Sign(r"No connected db", Action.SIGN_IN, (400,)),  # LiteLLM, of any key but its master key.
    # More than a whole minute's quota, so waiting never helps.
    Sign(r"request too large for .*\(I?TPM\): Limit \d", Action.COMPACT),
    Sign(
        r"exceed_context_size|context_length_exceeded|maximum (context|prompt|model) length"
        r"|(prompt|input) (is )?too long|tokens to keep from|trying to keep the first"
        r"|exceeds? (the )?(\w+ ){0,3}context|context (length|window|size) (has been |is )?exceeded"
        r"|input token count.*exceeds|too large for model|reduce the length of the messages"
        r"|context length is only|longer than the model's context|exceeded model token limit"
        r"|maximum allowed input length|input token count.*supports up to|tokens_limit_reached"
        r"|exceed the configured limit|maximum context limit|while limit is"
        r"|maximum input length is|`max_new_tokens` must be|ContextWindowExceeded",
        Action.COMPACT,
        unless_status=429,
    ),
    Sign(r"", Action.SHED_IMAGES, (413,)),
    Sign(r"request_too_large|too many images", Action.SHED_IMAGES, unless_status=429),
    Sign(
        r"insufficient[_ ](quota|balance|credits?)|credit balance|billing_error|PerDay"
        r"|spending (limit|cap)|usage limits?|out of credits|used all available credits"
        r"|spend_limit_(exceeded|reached)|budget_exceeded|usage_limit_exceeded",
        Action.STOP,
    ),
    Sign(r"\bv1/responses", CHAT_API),
    Sign(
        r"not support (tools|tool use|function calling)|enable-auto-tool-choice|requires --jinja"
        r"|no endpoints found that support tool|(tools?|function calling) (is|are) not supported",
        Action.TOOLS_AS_TEXT,
    ),
    # llama.cpp reports these with a 500: a template that raises, a missing projector.
    Sign(r"Jinja|raise_exception|roles must alternate|input is not supported", Action.NO_RETRY),
    Sign(r"", RESPONSES_API, (404, 405, 501)),
    Sign(r"\bv1/responses", RESPONSES_API, (400, 403)),  # A gateway that bars the route.
    Sign(r"missing a `?thought.signature", UNSIGNED_CALLS),
    Sign(r"thought.signature", OWN_SIGNATURES),
    Sign(r"defer_loading|tool_reference|additional_tools", DEFERRED_TOOLS),
    Sign(r"encrypted content is not supported", "include"),
    Sign(r"reasoning.summar", "summaries"),
    Sign(
        r"(reasoning_content|thinking_blocks).*(unsupported|not permitted|not allowed)"
        r"|encrypted.content|signature.*thinking|blocks.*cannot be modified|of type 'reasoning'",
        "replayed reasoning",
    ),
    Sign(r"function_declarations|input_schema|invalid schema|schema conversion", DETAILED_SCHEMAS),
    Sign(
        r"unsupported image|image.{0,20}(format|too large|exceeds|type[s:])|image/\w|mime.?type",
        Action.DROP_ONE_IMAGE,
    ),
    Sign(
        r"(image input|images|vision|multimodal).*support|support.*(image|vision)|image_url`",
        "images",
    ),
    Sign(r"image", Action.DROP_ONE_IMAGE),
    Sign(r"roles must alternate|role 'user' after role 'tool'", "consecutive roles"),
    Sign(r"length (of )?9", "long ids"),
    Sign(r"single tool.call", "parallel calls"),
    Sign(r"content\b.{0,60}\bstring", "cache_control"),  # A mark needs content in parts.
    *(
        Sign(rf"\b{field}\b", field)
        for field in (
            "cache_control",
            "display",
            "eager_input_streaming",
            "prompt_cache_breakpoint",
        )
    ),
)
# Top-level fields, dropped if the error names them and no row above, nor another effort, helps.
DISPENSABLE = (
    "include",
    "max_completion_tokens",
    "output_config",
    "prompt_cache_key",
    "seed",
    "stream_options",
    "temperature",
    "thinking",
    "top_p",
)

_FINISHES: dict[Finish | Literal["broken"], str] = {
    "stop": "stop stop_sequence end_turn eos eos_token complete completed pause_turn "
    "tool_calls tool_call tool_use function_call",
    "length": "length model_length max_tokens max_output_tokens model_context_window_exceeded",
    "refusal": "refusal content_filter content_filtered sensitive safety recitation blocklist "
    "prohibited_content spii image_safety error_toxic guardrail_intervened",
    "broken": "error abort insufficient_system_resource network_error malformed_function_call "
    "malformed_response unexpected_tool_call",
}
FINISHES = {reason: finish for finish, reasons in _FINISHES.items() for reason in reasons.split()}


def actions(status: int, detail: str) -> Iterator[Action | str]:
    """What the table says about an error, the likeliest first."""
    for sign in SIGNS:
        fits = status != sign.unless_status and status in (sign.statuses or (status,))
        if fits and re.search(sign.words, detail, re.I):
            yield sign.action


def finish_for(reason: str) -> Finish | Literal["broken"] | None:
    """What a finish reason means, or None if it is unknown. Gateways may put a label before it."""
    return FINISHES.get(reason.rpartition(":")[2].strip().lower())
