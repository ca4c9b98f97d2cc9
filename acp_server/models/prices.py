"""Works out what a reply cost, and looks up the windows that some providers' APIs leave out.

Both come from the table inside the genai-prices package. It is slow to import, so only hosted
models load it, in a thread; it is never asked to update itself over the network.
"""

from typing import TYPE_CHECKING

from acp_server.config.models import Price
from acp_server.core.messages import Usage
from acp_server.core.model import Request
from acp_server.core.tokens import request_tokens, text_tokens
from acp_server.models.wire import Draft, Served

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

LISTED_AS = {
    "anthropic": "anthropic",
    "deepseek": "deepseek",
    "gemini": "google",
    "mistral": "mistral",
    "openai": "openai",
    "xai": "x-ai",
}


def published_window(provider: str, model_id: str) -> int | None:
    found = _look_up(provider, model_id, Usage())
    return found.model.context_window if found else None


def cost(usage: Usage, served: Served, own: Price | None) -> float | None:
    """A reply's cost: by the user's own price, else as the server billed it, else by the published
    price.
    """
    if own:
        fresh = usage.input - usage.cache_read - usage.cache_write
        charges = (
            (fresh, own.input),
            (usage.output, own.output),
            (usage.cache_read, own.input if own.cache_read is None else own.cache_read),
            (usage.cache_write, own.input if own.cache_write is None else own.cache_write),
        )
        return sum(tokens * price for tokens, price in charges) / 1e6
    if usage.cost is None and (found := _look_up(served.provider, served.id, usage)):
        return float(found.total_price)
    return usage.cost


def estimate(draft: Draft, request: Request, last: Usage) -> Usage:
    """What an unfinished reply used. Most servers count only at the end, so the rest is guessed:
    the tokens from the text, and the cache's share and the server's own rate from the `last` reply.
    """
    said = [*draft.text, *draft.reasoning, *(call.arguments for call in draft.calls)]
    counted = draft.usage
    output = max(counted.output, text_tokens("".join(said)))
    if not counted.input:
        tokens = request_tokens(request)
        counted = Usage(
            tokens, cache_read=tokens * min(last.cache_read, last.input) // (last.input or 1)
        )
    share = (counted.input + output) / (last.input + last.output or 1)
    billed = last.cost * share if last.cost is not None and last.input else None
    return Usage(counted.input, output, counted.cache_read, counted.cache_write, billed)


def _look_up(provider: str, model_id: str, usage: Usage) -> "PriceCalculation | None":
    if provider not in LISTED_AS:
        return None
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=usage.input,
        output_tokens=usage.output,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
    )
    try:
        return genai_prices.calc_price(counts, model_id, provider_id=LISTED_AS[provider])
    except (LookupError, ValueError):
        return None
