"""The part of `acp-agent setup` in which the user picks a model."""

import getpass
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import anyio

from acp_server.config.models import ProviderSettings
from acp_server.config.settings import Settings
from acp_server.core.errors import SignInNeeded, UsageError
from acp_server.core.installing import INSTALL_ENGINE
from acp_server.core.text import inert
from acp_server.models.addresses import cloud_address, from_environment
from acp_server.models.chatgpt import LABEL
from acp_server.models.choice import BUILT_IN, DEFAULT, Server, configured_model, keyed_providers
from acp_server.models.connection import Connection
from acp_server.models.keys import KeySource, key_file
from acp_server.models.local import DEFAULT_MODEL, engine_installed
from acp_server.models.local.discovery import running_servers
from acp_server.models.local.weights import downloaded
from acp_server.models.presets import CHATGPT, PRESETS
from acp_server.models.probe import listed

LISTED = 20  # Models of one server.


@dataclass
class Pick:
    """The model that the user picked, with the provider settings and key that it needs."""

    model: str
    provider: dict[str, str] = field(default_factory=dict)  # For its `[providers.NAME]`.
    key: str = field(default="", repr=False)
    saved: bool = False  # It is what the settings say already.


def choose(settings: Settings) -> Pick:
    found = list(_found(settings))
    if not found:
        print("No key, running server or built-in engine was found.")
        print(f"For the engine, {INSTALL_ENGINE}.")
    others = ["A hosted service, with an API key", "A server, by its address", LABEL]
    index = _menu("Which model?", [*(f"{pick.model}  ({why})" for pick, why in found), *others])
    if index < len(found):
        return found[index][0]
    if others[index - len(found)] == LABEL:
        return _with_chatgpt(settings)
    return _hosted() if index == len(found) else at_address(ask("Its address: "))


def at_address(address: str, model: str = "") -> Pick:
    address = address if "://" in address else f"http://{address}"
    # Read as the settings would read it, which refuses what is no address.
    choice = configured_model(Settings(providers={"new": ProviderSettings(address)}), "new/any")
    assert choice
    name, key = urlsplit(choice.server.base_url).netloc.rpartition("@")[2], ""
    if not model:
        try:
            models = anyio.run(_models, Server(choice.server.base_url))
        except SignInNeeded:
            key = ask_key(name)
            models = anyio.run(_models, Server(choice.server.base_url, key=KeySource(key)))
        model = _one_of(models)
    return Pick(f"{name}/{model}", {"base_url": choice.server.base_url}, key)


def ask(prompt: str) -> str:
    _require_terminal()
    return input(prompt).strip()


def ask_key(owner: str) -> str:
    _require_terminal()
    if key := getpass.getpass(f"The API key for {inert(owner)} (it is not shown): ").strip():
        return key
    raise UsageError("No key was given.")


def sign_in_with_chatgpt() -> None:
    from acp_server.models.chatgpt import browser, stored

    _require_terminal()
    tokens = anyio.run(browser.sign_in, lambda url: print(f"Sign in with your browser:\n{url}"))
    try:
        stored.save(tokens)
    except UsageError:
        agree_to_key_file(CHATGPT)
        stored.save(tokens, in_file=True)
    print(f"Signed in as {inert(tokens.email)}." if tokens.email else "Signed in.")


def agree_to_key_file(name: str) -> None:
    file = key_file(name)
    words = f"The key store is unavailable. Keep the key in {file}, which only you can read? [Y/n] "
    if ask(words).lower() not in ("", "y", "yes"):
        raise UsageError("Put a key in the environment, or in `api_key_command`, and try again.")


def _with_chatgpt(settings: Settings) -> Pick:
    sign_in_with_chatgpt()
    choice = configured_model(Settings(providers=settings.providers), f"{CHATGPT}/{DEFAULT}")
    assert choice
    return Pick(f"{CHATGPT}/{_one_of(anyio.run(_models, choice.server))}")


def _found(settings: Settings) -> list[tuple[Pick, str]]:
    found = [(Pick(settings.model, saved=True), "in your settings")] if settings.model else []
    for name in keyed_providers():
        found.append(
            (Pick(f"{name}/{PRESETS[name].default_model}"), "its key is in the environment")
        )
    for server in anyio.run(running_servers, settings):
        provider = {} if server.provider in PRESETS else {"base_url": server.base_url}
        picks = (Pick(f"{server.provider}/{m}", dict(provider)) for m in server.models[:LISTED])
        found += ((pick, "running here") for pick in picks)
    if settings.local_engine and engine_installed():
        found += ((Pick(BUILT_IN + name), "downloaded") for name in downloaded())
        if DEFAULT_MODEL not in downloaded():
            found.append(
                (Pick(BUILT_IN + DEFAULT), "the built-in engine; asks before it downloads")
            )
    return [(pick, why) for pick, why in found if pick.saved or pick.model != settings.model]


def _hosted() -> Pick:
    names = [name for name, preset in PRESETS.items() if preset.hosted and preset.key_variables]
    name = names[_menu("Which service?", names)]
    if PRESETS[name].address_variable:
        return _in_cloud(name)
    key, usual = ask_key(name), PRESETS[name].default_model
    return Pick(f"{name}/{ask(f'The model [{usual}]: ') or usual}", key=key)


def _in_cloud(name: str) -> Pick:
    """Ask for what a cloud needs beside the key. Its address is saved, since editors lack the
    shell's variables.
    """
    model = ask("The model, or the deployment's name: ")
    variable = PRESETS[name].address_variable
    named = from_environment(name, model)
    address = named[0] if named else cloud_address(name, ask(f"{variable}: "), model)
    return Pick(f"{name}/{model}", {"base_url": address}, ask_key(name))


def _one_of(models: Sequence[str]) -> str:
    if len(models) == 1:
        return models[0]
    if 1 < len(models) <= LISTED:
        return models[_menu("Which of its models?", models)]
    return ask("The model's name: ") or DEFAULT


async def _models(server: Server) -> list[str]:
    connection = Connection(server)
    try:
        return list(await listed(connection))
    finally:
        await connection.aclose()


def _menu(title: str, labels: Sequence[str]) -> int:
    print(f"\n{title}")
    numbers = [str(number) for number in range(1, len(labels) + 1)]
    for number, label in zip(numbers, labels, strict=True):
        print(f" {number:>2}. {inert(label)}")
    while (typed := ask("Pick a number [1]: ") or "1") not in numbers:
        print(f"Type a number from 1 to {len(labels)}.")
    return numbers.index(typed)


def _require_terminal() -> None:
    if not sys.stdin.isatty():
        raise UsageError(
            "There is no terminal to ask on. Name the model with --model, and put its key in the "
            "environment."
        )
