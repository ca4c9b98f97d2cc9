"""Sets the model in the text of the user's config.toml, keeping comments and layout."""

import re
from collections.abc import Mapping

import tomlkit

# These belong to the model that they were written for. A key must not follow to another server.
_OF_THE_MODEL = "base_url|api_key|api_key_command|api|context_window"


def with_model(text: str, model: str, provider: Mapping[str, str]) -> str:
    """Return the TOML text with `model` set.

    `provider` goes into the table of the provider that the model's name starts with.
    """
    tables = re.search(r"^[ \t]*\[", text, re.MULTILINE)
    split = tables.start() if tables else len(text)
    old = (
        rf"""^[ \t]*["']?({_OF_THE_MODEL})["']?[ \t]*=\s*('{{3}}.*?'{{3}}|"{{3}}.*?"{{3}})?[^\n]*"""
    )
    head = re.sub(old, _commented, text[:split], flags=re.MULTILINE | re.DOTALL)
    document = tomlkit.parse(head + text[split:])
    document["model"] = model
    if provider:
        providers = document.setdefault("providers", tomlkit.table(is_super_table=True))
        name = model.partition("/")[0]
        if name in providers:
            providers[name].update(provider)
        else:
            providers[name] = dict(provider)
    return tomlkit.dumps(document)


def _commented(found: re.Match[str]) -> str:
    return "# " + found[0].replace("\n", "\n# ")
