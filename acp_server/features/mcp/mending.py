"""Repairs the faulty tool lists that MCP servers send, and reads their results."""

import json
from contextlib import suppress
from typing import Any


def mend_listing(result: Any) -> None:
    """Correct a list of tools in place. For one fault the SDK would refuse all of them."""
    if not isinstance(result, dict) or not isinstance(result.get("tools"), list):
        return
    tools = (tool for tool in result["tools"] if isinstance(tool, dict))
    result["tools"] = [_mended(tool) for tool in tools if isinstance(tool.get("name"), str)]


def _mended(tool: dict[str, Any]) -> dict[str, Any]:
    """The parts of a tool that we use, each in the form that the protocol asks for."""
    schema = _table(tool.get("inputSchema")) | {"type": "object"}
    if "properties" in schema:
        schema["properties"] = {k: _table(v) for k, v in _table(schema["properties"]).items()}
    if not isinstance(schema.get("required", []), list):
        del schema["required"]
    read_only = _table(tool.get("annotations")).get("readOnlyHint") is True
    words = {k: tool[k] for k in ("name", "title", "description") if isinstance(tool.get(k), str)}
    return words | {"inputSchema": schema, "annotations": {"readOnlyHint": read_only}}


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def with_structured(text: str, structured: object) -> str:
    """A result's text, followed by its structured content unless that says the same."""
    said: list[object] = [None, text]
    with suppress(ValueError, RecursionError):
        said.append(json.loads(text))
    # The official SDK wraps a plain value as {"result": value}.
    if any(structured in (each, {"result": each}) for each in said):
        return text
    return f"{text}\n{json.dumps(structured, ensure_ascii=False)}".lstrip("\n")
