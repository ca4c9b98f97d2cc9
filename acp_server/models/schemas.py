"""Rewrites tool schemas into forms that servers accept.

One refused schema would fail every request.

These only loosen a schema. The runtime still checks each call against the tool's own.
"""

from typing import Any

from acp_server.models.wire import Json, dig

BRANCHES = ("allOf", "anyOf", "oneOf")
DEEPEST = 4  # References may go in circles.


def one_object(schema: Json) -> Json:
    """Merge a schema's top-level alternatives into one object, because Anthropic and OpenAI refuse
    them.
    """
    if not any(key in schema for key in (*BRANCHES, "not", "enum")):
        return schema
    properties: Json = {}
    for part in (schema, *_branches(schema, schema)):
        for name, value in _table(part.get("properties")).items():
            # Branches often tell themselves apart by one property's value.
            seen = properties.setdefault(name, value)
            if seen != value and name not in _table(schema.get("properties")):
                properties[name] = {"anyOf": [*(_list(dig(seen, "anyOf")) or [seen]), value]}
    rest = {key: value for key, value in schema.items() if key not in (*BRANCHES, "not", "enum")}
    return rest | {"properties": properties}


def plain(schema: Json) -> Json:
    """Reduce a schema to the keywords that every server knows."""
    return _plain(one_object(schema), schema, DEEPEST)


def _plain(node: Any, root: Json, depth: int) -> Json:
    node = _resolved(node, root)
    chosen = next((each for each in _branches(node, root) if each.get("type") != "null"), {})
    node = chosen | node
    kinds = node["type"] if isinstance(node.get("type"), list) else [node.get("type")]
    guess = "object" if "properties" in node else "array" if "items" in node else "string"
    simple: Json = {"type": next((kind for kind in kinds if kind not in (None, "null")), guess)}
    if "description" in node:
        simple["description"] = node["description"]
    values = [node["const"]] if "const" in node else _list(node.get("enum"))
    if values and not chosen and all(isinstance(value, str) for value in values):
        simple["enum"] = values
    if simple["type"] == "array":
        simple["items"] = _plain(node.get("items") if depth > 0 else {}, root, depth - 1)
    if depth > 0 and (properties := _table(node.get("properties"))):
        simple["properties"] = {k: _plain(v, root, depth - 1) for k, v in properties.items()}
        simple["required"] = [name for name in properties if name in _list(node.get("required"))]
    return simple


def _branches(node: Json, root: Json) -> list[Json]:
    return [_resolved(each, root) for key in BRANCHES for each in _list(node.get(key))]


def _resolved(node: Any, root: Json) -> Json:
    reference = str(dig(node, "$ref"))
    target = dig(root, *reference.split("/")[1:]) if reference.startswith("#") else None
    return _table(target) | _table(node)


def _table(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
