"""Flags that say what a turn must achieve."""

import argparse
import json
from pathlib import Path
from typing import Any

from acp_server.core.errors import UsageError


def add_expect_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--expect",
        metavar="TEST",
        action="append",
        default=[],
        help="a test or test file that must pass; may be repeated",
    )


def add_schema_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output-schema", metavar="FILE", help="a JSON Schema that the answer must fit"
    )


def expected_from(args: argparse.Namespace) -> tuple[str, ...]:
    if not all(name.strip() for name in args.expect):
        raise UsageError("--expect needs a test's name.")
    return tuple(name.strip() for name in args.expect)


def schema_from(args: argparse.Namespace) -> dict[str, Any] | None:
    """Read `--output-schema`: a file's name or, if it starts with a brace, the schema itself."""
    given: str | None = args.output_schema
    if given is None:
        return None
    from jsonschema import SchemaError
    from jsonschema.validators import validator_for

    try:
        schema = json.loads(given if given.lstrip().startswith("{") else Path(given).read_bytes())
        if not isinstance(schema, dict) or not isinstance(schema.get("$schema", ""), str):
            raise UsageError("--output-schema: a schema is a JSON object.")
        validator_for(schema).check_schema(schema)
    except OSError as error:
        raise UsageError(f"--output-schema: {given}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise UsageError(f"--output-schema is not JSON: {error}.") from error
    except SchemaError as error:
        raise UsageError(f"--output-schema, at {error.json_path}: {error.message}.") from error
    return schema
