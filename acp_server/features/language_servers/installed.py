"""The language servers that we know, and which of them are installed."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec.structs import replace

from acp_server.config.settings import LanguageServerSettings as Server
from acp_server.core.messages import Data

_PYTHON = {".py": "python", ".pyi": "python"}
_TYPESCRIPT = {
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    **dict.fromkeys((".js", ".mjs", ".cjs"), "javascript"),
    ".tsx": "typescriptreact",
    ".jsx": "javascriptreact",
}
_C = {".c": "c"} | dict.fromkeys((".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp"), "cpp")
# Left alone, a TypeScript server downloads the types of the packages that it meets.
_OFFLINE = {"disableAutomaticTypeAcquisition": True}
_NATIVE_OFFLINE = {"typescript": _OFFLINE, "js/ts": _OFFLINE}

TSSERVER = "tsserver"  # The one that has a protocol of its own.

# For each language, the first that starts is used.
KNOWN = {
    "ty": Server(("ty", "server"), _PYTHON),
    "basedpyright": Server(("basedpyright-langserver", "--stdio"), _PYTHON),
    "pyright": Server(("pyright-langserver", "--stdio"), _PYTHON),
    "tsc": Server(("tsc", "--lsp", "--stdio"), _TYPESCRIPT, settings=_NATIVE_OFFLINE),
    "typescript": Server(
        ("typescript-language-server", "--stdio"),
        _TYPESCRIPT,
        initialization_options={
            "disableAutomaticTypingAcquisition": True,
            "tsserver": {"useSyntaxServer": "never"},  # That one guesses while the project loads.
        },
    ),
    TSSERVER: Server(("tsserver", "--disableAutomaticTypingAcquisition"), _TYPESCRIPT),
    "gopls": Server(("gopls",), {".go": "go"}),
    "rust-analyzer": Server(("rust-analyzer",), {".rs": "rust"}),
    "clangd": Server(("clangd", "--background-index=false"), _C),
}
# They run build scripts, or load the compiler that the project has installed.
_RUN_PROJECT_CODE = {"typescript", TSSERVER, "gopls", "rust-analyzer"}
_PROJECT_PROGRAMS = (".venv/bin", "venv/bin", "node_modules/.bin")


class Installed(Data):
    """A language server that was found or configured."""

    name: str
    server: Server
    runs_project_code: bool = False  # So starting it is as good as running a command.
    problem: str = ""  # Why a configured server cannot be used.


def find_installed(root: Path, configured: Mapping[str, Server], search: bool) -> list[Installed]:
    """List the configured servers and then, with `search`, the known ones that are installed."""
    found = [_configured(name, each, root) for name, each in configured.items() if each.enabled]
    for name, server in KNOWN.items() if search else ():
        for program in _programs(server, root) if name not in configured else ():
            if name != "tsc" or _is_native_compiler(program):
                own = Path(program).is_relative_to(root)
                found.append(
                    Installed(name, _at(program, server), own or name in _RUN_PROJECT_CODE)
                )
    return found


def _configured(name: str, given: Server, root: Path) -> Installed:
    amendments = {key: value for key, value in msgspec.structs.asdict(given).items() if value}
    server = replace(KNOWN.get(name, Server()), **amendments)
    if not (server.command and server.languages):
        return Installed(name, server, problem="it needs `command` and `languages`")
    if not (programs := _programs(server, root)):
        return Installed(name, server, problem=f"{server.command[0]} is not installed")
    # Naming a server vouches for it, but not for a project's program of the same name.
    program = programs[-1]
    return Installed(name, _at(program, server), Path(program).is_relative_to(root))


def _programs(server: Server, root: Path) -> list[str]:
    """Find a server's program. The project's copy comes first: it knows the language version."""
    name = os.path.expanduser(server.command[0])
    name = str(root / name) if os.sep in name else name
    own = os.pathsep.join(str(root / folder) for folder in _PROJECT_PROGRAMS)
    found = (shutil.which(name, path=own), shutil.which(name))
    return list(dict.fromkeys(os.path.abspath(program) for program in found if program))


def _at(program: str, server: Server) -> Server:
    return replace(server, command=(program, *server.command[1:]))


def _is_native_compiler(program: str) -> bool:
    """Whether tsc is TypeScript 7 or later, which is a language server and ships no tsserver."""
    packages = (Path(program).resolve().parents[1], Path(program).parents[1] / "typescript")
    return not any((package / "lib" / "tsserver.js").exists() for package in packages)
