"""Lists the providers that we know by name, as plain data."""

from acp_server.config.models import Api
from acp_server.core.messages import Data

CHATGPT = "chatgpt"  # OpenAI's API, paid for by a ChatGPT plan.
BEARER_VARIABLE = "ANTHROPIC_AUTH_TOKEN"  # Unlike Anthropic's key, it is sent as a bearer token.
HEADERS_VARIABLE = "ANTHROPIC_CUSTOM_HEADERS"


class Preset(Data):
    """A known provider's address, API, key variables and defaults."""

    base_url: str
    key_variables: tuple[str, ...] = ()
    api: Api | None = None  # None: ask the server what it is.
    default_model: str = ""  # With one, its key in the environment is enough to choose it.
    window: int | None = None  # For a model whose window is neither listed nor published.
    largest_window: int | None = None
    address_variable: str = ""  # The one to set, for a cloud that has no address without it.
    hosted: bool = True  # A service that needs a key, unlike an engine of the user's own.
    avoid: frozenset[str] = frozenset()  # See `Served.avoid`.


# With no model named, the first whose key is in the environment is used.
PRESETS = {
    "anthropic": Preset(
        "https://api.anthropic.com/v1",
        ("ANTHROPIC_API_KEY", BEARER_VARIABLE),
        "messages",
        "claude-sonnet-5-5",
        window=200_000,
        avoid=frozenset({"temperature", "top_p"}),
    ),
    "openai": Preset(
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        "responses",
        "gpt-6.2-sol",
        window=128_000,
        largest_window=272_000,  # Beyond it, older models refuse and newer ones cost more.
        avoid=frozenset({"max_tokens"}),
    ),
    "xai": Preset("https://api.x.ai/v1", ("XAI_API_KEY",), "responses", "grok-4.7", window=131_072),
    "gemini": Preset(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        "chat",
        "gemini-3.8-flash",
        window=131_072,
        avoid=frozenset({"seed"}),
    ),
    "openrouter": Preset(
        "https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",), "chat", "openrouter/auto"
    ),
    "deepseek": Preset(
        "https://api.deepseek.com/v1",
        ("DEEPSEEK_API_KEY",),
        "chat",
        "deepseek-v4-pro",
        window=128_000,
    ),
    "mistral": Preset(
        "https://api.mistral.ai/v1",
        ("MISTRAL_API_KEY",),
        "chat",
        "mistral-medium-latest",
        avoid=frozenset({"stream_options", "consecutive roles", "long ids"}),
    ),
    CHATGPT: Preset(
        "https://api.openai.com/v1",
        api="responses",
        window=128_000,
        largest_window=272_000,
        avoid=frozenset({"max_output_tokens", "temperature", "top_p"}),
    ),
    "azure": Preset(
        "",
        ("AZURE_OPENAI_API_KEY",),
        "responses",
        window=128_000,
        largest_window=272_000,
        address_variable="AZURE_OPENAI_ENDPOINT",
        avoid=frozenset({"max_tokens"}),
    ),
    "bedrock": Preset(
        "",
        ("AWS_BEARER_TOKEN_BEDROCK",),
        "responses",
        window=128_000,
        address_variable="AWS_REGION",
    ),
    "vllm": Preset("http://127.0.0.1:8000/v1", ("VLLM_API_KEY",), "chat", hosted=False),
    "lmstudio": Preset("http://127.0.0.1:1234/v1", ("LM_API_TOKEN",), hosted=False),
    "llamacpp": Preset("http://127.0.0.1:8080/v1", ("LLAMA_API_KEY",), hosted=False),
    "ollama": Preset("http://127.0.0.1:11434/v1", ("OLLAMA_API_KEY",), "ollama", hosted=False),
}
UNKNOWN = Preset("", hosted=False)
_MAKERS = {"claude-": "anthropic", "gpt-": "openai", "grok-": "xai", "gemini-": "gemini"}


def maker_of(model: str) -> str | None:
    """The provider that makes a model, if its name tells."""
    return next((maker for start, maker in _MAKERS.items() if model.startswith(start)), None)
