"""Lists the providers that we know by name, as plain data."""

from acp_server.config.models import Api
from acp_server.core.messages import Data


class Preset(Data):
    """A known provider's address, API, key variables and defaults."""

    base_url: str
    key_variables: tuple[str, ...] = ()
    api: Api | None = None  # None: ask the server what it is.
    default_model: str = ""  # Set for hosted services, which also need a key.
    window: int | None = None  # For a model whose window is neither listed nor published.
    largest_window: int | None = None
    url_variable: str = ""  # Names a gateway, to which the key in the environment then belongs.
    avoid: frozenset[str] = frozenset()  # See `Served.avoid`.

    @property
    def hosted(self) -> bool:
        return bool(self.default_model)


# With no model named, the first whose key is in the environment is used.
PRESETS = {
    "anthropic": Preset(
        "https://api.anthropic.com/v1",
        ("ANTHROPIC_API_KEY",),
        "messages",
        "claude-sonnet-5-5",
        window=200_000,
        avoid=frozenset({"temperature", "top_p"}),
        url_variable="ANTHROPIC_BASE_URL",
    ),
    "openai": Preset(
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        "responses",
        "gpt-6.2-sol",
        window=128_000,
        largest_window=272_000,  # Beyond it, older models refuse and newer ones cost more.
        avoid=frozenset({"max_tokens"}),
        url_variable="OPENAI_BASE_URL",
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
    "vllm": Preset("http://127.0.0.1:8000/v1", ("VLLM_API_KEY",), "chat"),
    "lmstudio": Preset("http://127.0.0.1:1234/v1", ("LM_API_TOKEN",)),
    "llamacpp": Preset("http://127.0.0.1:8080/v1", ("LLAMA_API_KEY",)),
    "ollama": Preset("http://127.0.0.1:11434/v1", ("OLLAMA_API_KEY",), "ollama"),
}
