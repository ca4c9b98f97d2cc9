"""Works out what a reply cost, and looks up the windows that some providers' APIs leave out.

Both come from the table inside the genai-prices package. It is slow to import, so it is
loaded in a thread, and not for a model on the user's own engine. It is never asked to update
itself over the network.
"""

import re
from importlib import import_module
from typing import TYPE_CHECKING, Any

from acp_server.config.models import Price
from acp_server.core.messages import Usage
from acp_server.core.model import Request
from acp_server.core.patterns import lazy_pattern
from acp_server.core.tokens import request_tokens, text_tokens
from acp_server.models.wire import Draft, PublishedModel, Served

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

LISTED_AS = {
    "anthropic": "anthropic",
    "azure": "azure",
    "bedrock": "aws",
    "deepseek": "deepseek",
    "gemini": "google",
    "mistral": "mistral",
    "openai": "openai",
    "xai": "x-ai",
}
# Names that are worth the import, for a gateway on this machine that may as well be an engine.
HOSTED_FAMILIES = lazy_pattern(
    r"claude|gpt-\d|\bo\d\b|gemini|grok|deepseek-(v|chat)|kimi|glm-", re.I
)


def load_table() -> None:
    import_module("genai_prices")


def find_listing(provider: str, base_url: str, model_id: str) -> PublishedModel | None:
    """Look a model up: by its provider or address, then by its name alone, then without the labels
    that gateways put before it, as in `bedrock/us.anthropic.claude-…`.
    """
    labels = re.finditer(r"/|(?<=[a-z])\.(?=[a-z])", model_id)
    names = [model_id, *(model_id[label.end() :] for label in labels)]
    place = {"provider_id": LISTED_AS[provider]} if provider in LISTED_AS else {}
    for where in (place or {"provider_api_url": base_url}, {}):
        for name in names:
            if found := _look_up(name, Usage(), where):
                return PublishedModel(found.provider.id, name, found.model.context_window)
    return None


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
    if usage.cost is None and (listing := served.listing):
        found = _look_up(listing.model, usage, {"provider_id": listing.provider})
        return float(found.total_price) if found else None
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


def _look_up(name: str, usage: Usage, where: dict[str, Any]) -> "PriceCalculation | None":
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=usage.input,
        output_tokens=usage.output,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
    )
    try:
        found: PriceCalculation = genai_prices.calc_price(counts, name, **where)
    except (LookupError, ValueError):
        return None
    return found
