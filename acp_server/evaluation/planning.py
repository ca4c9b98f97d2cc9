"""Turns the command line's flags into the subjects to measure and the runs to do."""

import os
import shlex
import shutil
import tomllib
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import msgspec

from acp_server.config.loading import checked
from acp_server.config.models import ModelSettings
from acp_server.config.settings import Settings
from acp_server.core.errors import UsageError
from acp_server.evaluation.subjects import SAMPLING, Contestant, chosen
from acp_server.evaluation.tasks import Task, Tier

OURS = "acp-agent"
_WITH_ANY_AGENT: tuple[Tier, ...] = ("1", "1.5", "2", "request")
_CONNECTION = ("model", "base_url", "api", "api_key", "api_key_command", "models", "providers")


def subjects_of(
    models: Sequence[str],
    agents: Sequence[str],
    variants: Sequence[str],
    connection: dict[str, Any],
    sampling: dict[str, Any],
    attempts: Sequence[int] = (),
) -> list[Contestant]:
    """Returns a subject for each combination of model, agent, settings and attempts."""
    subjects: dict[str, Contestant] = {}
    choices = models or [""], agents or [OURS], variants or [""], attempts or [1]
    for model, agent, variant, tries in product(*choices):
        argv, settings = _command(agent), _checked(sampling | _variant(variant))
        if argv and settings.keys() - set(SAMPLING):
            raise UsageError(f"With --agent, --set can change only {', '.join(SAMPLING)}.")
        if argv and tries > 1:
            raise UsageError("--attempts works only with acp-agent itself, not with --agent.")
        named = connection | ({"model": model} if model else {})
        choice = chosen(Contestant("", named, settings, argv))[1]
        name = choice.name if choice else ""
        named |= {"model": name} if name else {}  # A cluster's worker may have another default.
        short = Path(name).name if name.startswith("local:/") else name
        who = " ".join(Path(word).name for word in argv) or OURS
        label = " ".join(filter(None, [who, short and f"on {short}", variant and f"({variant})"]))
        label += f", best of {tries}" if tries > 1 else ""
        subject = Contestant(label, named, settings, argv, tries)
        if subjects.setdefault(label, subject) != subject:
            raise UsageError(
                f"Two subjects would both be called {label} in the report. "
                "Rename one of the model files or agent programs."
            )
    return list(subjects.values())


def runs_of(
    tasks: Sequence[Task], tiers: Sequence[Tier], subjects: Sequence[Contestant], repeats: int
) -> list[tuple[Task, Tier, Contestant, int]]:
    """Lists the runs, in an order that keeps a measurement balanced if it is stopped early."""
    runs = [
        (task, tier, subject, repeat)
        for repeat, task, subject in product(range(1, repeats + 1), tasks, subjects)
        for tier in task.tiers
        if (not tiers or tier in tiers)
        and (tier in _WITH_ANY_AGENT or not (subject.agent or subject.attempts > 1))
    ]
    if not runs:
        raise UsageError(
            "No task runs at that --tier. Tiers 1 and request take tasks with a prompt, and the "
            "others take defects. Tiers 1.6 and fix do not run with --agent or --attempts."
        )
    return runs


def _command(agent: str) -> tuple[str, ...]:
    """Splits an --agent command. Its paths become absolute, since it runs in another folder."""
    if agent == OURS:
        return ()
    try:
        program, *words = shlex.split(agent)
    except ValueError as error:
        raise UsageError(f"--agent {agent!r} cannot be read as a command.") from error
    if not (found := shutil.which(os.path.expanduser(program))):
        raise UsageError(f"--agent: there is no program {program}.")
    return os.path.abspath(found), *(os.path.abspath(w) if os.path.isfile(w) else w for w in words)


def _variant(text: str) -> dict[str, Any]:
    """Parses a --set value, such as `profile=full,guards.loops=false`."""
    settings: dict[str, Any] = {}
    for pair in filter(None, text.split(",")):
        name, equals, value = (part.strip() for part in pair.partition("="))
        *groups, last = name.split(".")
        top = groups[0] if groups else last
        if not equals or top not in (*Settings.__struct_fields__, *SAMPLING) or top in _CONNECTION:
            raise UsageError(f"--set {pair}: give NAME=VALUE, for a setting of the agent.")
        table = settings
        for group in groups:
            table = table.setdefault(group, {})
        try:
            table[last] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            table[last] = value
    return settings


def _checked(settings: dict[str, Any]) -> dict[str, Any]:
    checked({name: value for name, value in settings.items() if name not in SAMPLING}, "--set")
    try:
        msgspec.convert({k: v for k, v in settings.items() if k in SAMPLING}, ModelSettings)
    except msgspec.ValidationError as error:
        raise UsageError(f"A sampling setting is not valid: {error}") from error
    return settings
