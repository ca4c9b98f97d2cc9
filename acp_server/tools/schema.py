"""JSON Schemas for tool arguments, in the small plain form that every server accepts."""

from typing import Any

import msgspec

_NOISE = ("title", "default")


def plain_schema(arguments: type) -> dict[str, Any]:
    """Build a schema without references or null unions, which cost tokens and trip small models."""
    (root,), definitions = msgspec.json.schema_components([arguments], ref_template="{name}")

    def flatten(schema: dict[str, Any]) -> dict[str, Any]:
        if "$ref" in schema:
            target = flatten(definitions[schema["$ref"]])
            target.pop("description", None)  # The class's docstring, which is said elsewhere.
            return target | flatten({k: v for k, v in schema.items() if k != "$ref"})
        flat = {k: v for k, v in schema.items() if k not in _NOISE and v != []}
        if "anyOf" in flat:
            kinds = [flatten(kind) for kind in flat.pop("anyOf") if kind.get("type") != "null"]
            return flat | (kinds[0] if len(kinds) == 1 else {"anyOf": kinds})
        if "properties" in flat:
            flat["properties"] = {k: flatten(v) for k, v in flat["properties"].items()}
        if "items" in flat:
            flat["items"] = flatten(flat["items"])
        if "enum" in flat:
            flat.setdefault("type", "string")
        return flat

    return flatten(root)
