"""Flags that say what a turn must achieve."""

import argparse
import json
import shlex
from pathlib import Path
from typing import Any

from acp_server.core.errors import UsageError
from acp_server.session.commands import OURS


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


def add_effort_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("several attempts, or a goal").add_argument
    many: dict[str, Any] = {"action": "append", "default": []}
    add("--attempts", metavar="N", type=int, help="try N times in copies; the tests pick the best")
    add("--with-model", metavar="NAME", help="a model for them; may be repeated", **many)
    add("--goal", action="store_true", help="go on until the task is done and verified")
    add("--until", metavar="COMMAND", help="and this succeeds; may be repeated", **many)
    add("--rounds", metavar="N", type=int, help="give the goal up after N rounds (default: 20)")
    add("--minutes", metavar="N", type=int, help="or after this much time")


def prompt_from(args: argparse.Namespace, task: str) -> str:
    """The task as a prompt: with `--attempts` or `--goal`, the slash command that does the same."""
    limits = {name: getattr(args, name) for name in ("rounds", "minutes")}
    options = [("until", command) for command in args.until]
    options += [(name, str(value)) for name, value in limits.items() if value is not None]
    if options and not args.goal:
        raise UsageError(f"--{options[0][0]} needs --goal.")
    if args.with_model and args.attempts is None:
        raise UsageError("--with-model needs --attempts.")
    if not args.goal and args.attempts is None:
        return task
    if args.output_schema or (args.goal and args.attempts is not None):
        raise UsageError("Use only one of --attempts, --goal and --output-schema.")
    options += [("model", name) for name in args.with_model]
    words = [word for name, value in options for word in (f"--{name}", shlex.quote(value))]
    command = "goal" if args.goal else f"attempts {args.attempts}"
    typed = " ".join([*words, *(["--"] if task.startswith("--") or task == "clear" else []), task])
    if args.goal:
        from acp_server.features.goal.progress import read_goal

        read_goal(typed)  # Its message about a bad option would otherwise pass for an answer.
    return f"/{OURS}{command} {typed}"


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
