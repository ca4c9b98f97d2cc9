"""`acp-agent setup`: pick a model, try it, save it. Nothing is saved before it has answered."""

import argparse
import os
import sys
import tomllib
from contextlib import suppress

import anyio
from msgspec.structs import replace

from acp_server.app.accounts import key_file_command, save_model
from acp_server.app.host import open_host
from acp_server.cli import setup_menu
from acp_server.cli.checkup import model as model_checks
from acp_server.cli.checkup.findings import CheckupResult, show
from acp_server.cli.checkup.user import Watching
from acp_server.cli.setup_menu import Pick
from acp_server.config import paths
from acp_server.config.loading import Flags, checked, load_settings, read_toml
from acp_server.config.saving import with_model
from acp_server.config.settings import Settings
from acp_server.config.text_files import read_text
from acp_server.core.errors import AgentError, SignInNeeded, TurnStopped, UsageError
from acp_server.core.text import inert
from acp_server.models.choice import DEFAULT, ModelChoice, configured_model
from acp_server.models.keys import KeySource, key_file, store_key

FAILED = 1
_OVERRIDING = ("ACP_AGENT_MODEL", "ACP_AGENT_BASE_URL", "ACP_AGENT_API", "ACP_AGENT_API_KEY")


def main(args: argparse.Namespace) -> int:
    return FAILED if set_up(args) is None else 0


def set_up(args: argparse.Namespace) -> list[str] | None:
    """Pick, try and save a model. Return the warnings that were printed, or None on failure."""
    named = "model" in args or "base_url" in args
    file = paths.user_config_file()
    saved = checked(read_toml(file), str(file))
    settings = replace(load_settings(None, Flags()).settings, model=saved.model)
    while True:
        try:
            pick = _named(args, saved) if named else setup_menu.choose(settings)
            results = _try_with_key(pick, getattr(args, "yes", False))
            overrides = _save(pick)
            break
        except EOFError:
            print("\nNothing was saved.")
            return None
        except (AgentError, TurnStopped) as error:
            show(CheckupResult("model", "failed", _cause(error), "Nothing was saved."))
            if named or not sys.stdin.isatty():
                return None
    for variable in filter(os.environ.get, _OVERRIDING):
        overrides.append(f"{variable} is set, and overrides these settings. Unset it to use them.")
    for warning in overrides:
        print(warning)
    if args.command and not args.stdio:
        print("Next: run `acp-agent` in a project. `acp-agent doctor` checks the rest.")
    doubts = (each for each in results if each.status != "ok")
    return [*(f"{d.check.capitalize()}: {d.detail} {d.cure}" for d in doubts), *overrides]


def _named(args: argparse.Namespace, saved: Settings) -> Pick:
    if "base_url" in args:
        pick = setup_menu.at_address(args.base_url, getattr(args, "model", ""))
    else:
        pick = Pick(args.model, saved=args.model == saved.model)
    if "api" in args and "/" in pick.model:
        pick.provider["api"] = args.api
    return pick


def _try_with_key(pick: Pick, yes: bool) -> list[CheckupResult]:
    choice = _choice(pick)
    print(f"\nTrying {inert(pick.model)}…", flush=True)
    try:
        return anyio.run(_try, pick, yes)
    except SignInNeeded as error:
        if pick.key or not sys.stdin.isatty():
            raise
        print(inert(_cause(error)))
        if choice.server.key.is_plan:
            setup_menu.sign_in_with_chatgpt()
        else:
            pick.key = setup_menu.ask_key(choice.server.host)
            _give_provider(pick, choice)
        return anyio.run(_try, pick, yes)


def _give_provider(pick: Pick, choice: ModelChoice) -> None:
    """Prefix the model's name with a provider's, since a key is stored under that name."""
    server = choice.server
    if not server.provider:
        renamed = setup_menu.at_address(server.base_url, choice.id or DEFAULT)
        pick.model, pick.provider = renamed.model, renamed.provider
        pick.provider |= {"api": server.api} if server.api else {}
    elif not pick.model.startswith(f"{server.provider}/"):
        pick.model = f"{server.provider}/{choice.id}"
    pick.saved = False


async def _try(pick: Pick, yes: bool) -> list[CheckupResult]:
    choice = _choice(pick)
    if pick.key:
        choice = replace(choice, server=replace(choice.server, key=KeySource(pick.key)))
    threads = load_settings(None, Flags()).settings.local_threads
    async with open_host(Flags()) as host:
        model = await model_checks.reach(host.models, choice, Watching(yes), threads)
        show(model_checks.answers(model, choice))
        show(window := model_checks.window(model.info))
        show(tool_calls := await model_checks.tool_calls(model))
        if choice.needs_engine:
            pick.model = model.name  # `local:default` may have fallen back on another.
    return [window, tool_calls]


def _choice(pick: Pick) -> ModelChoice:
    """Resolve the picked model as the settings file will, once it is saved."""
    file = paths.user_config_file()
    choice = configured_model(checked(tomllib.loads(_edited(read_text(file), pick)), str(file)))
    if not choice:
        raise UsageError(f"No server is known for {pick.model}. Use PROVIDER/MODEL, or --base-url.")
    return choice


def _edited(text: str, pick: Pick) -> str:
    return text if pick.saved and not pick.provider else with_model(text, pick.model, pick.provider)


def _save(pick: Pick) -> list[str]:
    """Save the model and its key. Return a warning if another key overrides that one."""
    if pick.key:
        _keep_key(pick)
    if pick.provider or not pick.saved:
        save_model(pick.model, pick.provider)
    print(f"\nSaved in {paths.user_config_file().resolve()}")
    source = _choice(pick).server.key
    if pick.key and anyio.run(source.fetch) != pick.key:
        other = source.variable if source.value else "`api_key_command`"
        return [f"The key in {other} overrides the one that you typed. Remove it to use yours."]
    return []


def _keep_key(pick: Pick) -> None:
    if account := _choice(pick).server.key.account:
        with suppress(UsageError):
            store_key(account, pick.key)
            return print("The key is in the system's key store.")
    name = pick.model.partition("/")[0]
    setup_menu.agree_to_key_file(name)
    file = key_file(name)
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    file.touch(mode=0o600)
    file.write_text(f"{pick.key}\n")
    pick.provider["api_key_command"] = key_file_command(name)
    return None


def _cause(error: Exception) -> str:
    """Return the error's message without its advice to run this very command."""
    return str(error).partition(" Run `acp-agent setup`")[0]
