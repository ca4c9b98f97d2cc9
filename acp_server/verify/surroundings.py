"""Gives a check what the owner's terminal would, as far as the sandbox allows.

Invariant: nothing here lets a check write to the owner's files or caches. It gets copies.
"""

import os
import shlex
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path, PurePath

from acp_server.core.patterns import lazy_pattern
from acp_server.verify.reports import Suite

# Folders of the home in which each tool has a folder of its own.
_SHARED = (
    *(".cache", ".config", ".local", ".local/share", ".local/state"),
    *("Library", "Library/Caches", "Library/Application Support"),
)
_XDG = ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME")
# Without `CI`, such a script may watch for ever. With it, other suites ask for what only CI has.
_PACKAGE_SCRIPT = lazy_pattern(r"\b(np[mx]|pnpm|yarn|bun)\b")
_COPIED_KILOBYTES = 500_000
# It runs in the sandbox, so it cannot copy what is hidden there. cargo would build everything again
# if its home moved.
_PRIVATE_HOME = f"""\
mirror() {{
  [ -L "$ACP_TMP/home/$1" ] && rm "$ACP_TMP/home/$1"
  mkdir "$ACP_TMP/home/$1" 2>/dev/null &&
    find "$HOME/$1/" -mindepth 1 -maxdepth 1 -exec ln -s {{}} "$ACP_TMP/home/$1" \\; 2>/dev/null
}}
copy() {{
  [ -e "$HOME/$1" ] && [ "$(du -skH "$HOME/$1" | cut -f1)" -le {_COPIED_KILOBYTES} ] &&
    rm "$ACP_TMP/home/$1" && cp -RH "$HOME/$1" "$ACP_TMP/home/$1"
}} 2>/dev/null
export CARGO_HOME="${{CARGO_HOME:-$HOME/.cargo}}" RUSTUP_HOME="${{RUSTUP_HOME:-$HOME/.rustup}}"
"""


def terminal(suite: Suite) -> str:
    """Shell lines that undo our settings for commands, and put the project's programs first."""
    term = os.environ.get("TERM", "dumb")  # An editor may have started us without a terminal.
    lines = [f"export TERM={shlex.quote('xterm-256color' if term == 'dumb' else term)}"]
    lines += [] if "NO_COLOR" in os.environ else ["unset NO_COLOR"]
    lines += ["export CI=true"] if _PACKAGE_SCRIPT.search(suite.command) else []
    for folder in reversed(suite.path):
        place = shlex.quote(folder) if os.path.isabs(folder) else f'"$PWD"/{shlex.quote(folder)}'
        lines.append(f'export PATH={place}:"$PATH"')
    return "\n".join(lines)


def home_entry(path: str, home: str) -> str:
    """The tool's own file or folder in the home that holds `path`, or "" if it lies elsewhere."""
    if not PurePath(path).is_relative_to(home) or ".." in PurePath(path).parts:
        return ""
    inside = PurePath(path).relative_to(home)
    steps = map(str, [*reversed(inside.parents[:-1]), inside])
    return next((step for step in steps if step not in _SHARED), str(inside)).removesuffix(".")


def private_home(entries: Iterable[str], env: Mapping[str, str]) -> str:
    """Shell lines that give a run a home of its own, in which it can write `entries`.

    All else in it is a link to the owner's.
    """
    lines = [_PRIVATE_HOME, "mirror ''"]
    for entry in entries:
        parents = [*reversed(PurePath(entry).parents[:-1]), *([entry] if entry in _SHARED else [])]
        lines += [f"mirror {shlex.quote(str(parent))}" for parent in parents]
        lines += [] if entry in _SHARED else [f"copy {shlex.quote(entry)}"]
    moved = [name for name in _XDG if env.get(name, "").startswith(f"{env['HOME']}/")]
    lines += [f'export {name}="$ACP_TMP/home${{{name}#"$HOME"}}"' for name in moved]
    return "\n".join([*lines, 'export HOME="$ACP_TMP/home"'])


def seed_go_cache(private: Path, budget: int = 400_000_000) -> None:
    """Start the sandbox's Go cache as a copy of what the owner used last. This blocks.

    Go would otherwise build its standard library again for each project.
    """
    caches = (os.environ.get("XDG_CACHE_HOME"), "~/.cache", "~/Library/Caches")
    places = [os.environ.get("GOCACHE"), *(f"{each}/go-build" for each in caches if each)]
    found = (Path(place).expanduser() for place in places if place)
    if not (owners := next((place for place in found if place.is_dir()), None)):
        return
    with suppress(OSError):
        private.mkdir()  # Only ever a new folder: a command may have put links into an old one.
        entries = [(file.stat(), file) for file in owners.glob("??/*") if file.is_file()]
        for status, file in sorted(entries, key=lambda entry: -entry[0].st_mtime):
            if (budget := budget - status.st_size) < 0:
                return
            (private / file.parent.name).mkdir(exist_ok=True)
            shutil.copyfile(file, private / file.parent.name / file.name)
