"""Carries the harmless part of the user's own tool set-up into the sandbox."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path

from acp_server.core.places import within

NPM_FILE = "npm_config_userconfig"
# Only what is known to hold no secret: a switch, or one of these without a password in its address.
_NPM_SETTING = re.compile(
    r"[a-z-]+\s*=\s*(true|false)"
    r"|((@[\w.-]+:)?registry|cafile|nodedir|node-linker|before|min(imum)?-release-age|save-prefix)"
    r"\s*=[^@$?]*"
)
_REVISION = re.compile(r"""^[\s-]*rev:\s*["']?([^\s"'#]+)""", re.MULTILINE)


def npm_settings(env: Mapping[str, str], copy: Path, withheld: Sequence[Path]) -> dict[str, str]:
    """Point npm and pnpm at a copy of `~/.npmrc` that lacks its credentials.

    Without it they would take a private package's name to the public registry. No command may be
    able to write beside `copy`. `withheld` is what the user has chosen to hide.
    """
    original = Path.home() / ".npmrc"
    if NPM_FILE in map(str.lower, env) or within(original.resolve(), withheld):
        return {}
    with suppress(OSError):
        lines = map(str.strip, original.read_text("utf-8-sig", "replace").splitlines())
        text = "".join(f"{line}\n" for line in lines if _NPM_SETTING.fullmatch(line))
        if not copy.exists() or copy.read_text("utf-8") != text:
            copy.write_text(text, "utf-8")
        return {NPM_FILE: str(copy)}
    return {}


def pre_commit_store(env: Mapping[str, str], root: Path) -> dict[str, str]:
    """Use the user's store, read-only, if it has the project's hooks. That spares a download."""
    usual = Path(env.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pre-commit")
    store, config = Path(env.get("PRE_COMMIT_HOME") or usual), root / ".pre-commit-config.yaml"
    if not (os.path.isfile(config) and os.path.isfile(store / "db.db")):
        return {}
    import sqlite3

    with suppress(OSError, ValueError, sqlite3.Error):
        wanted = set(_REVISION.findall(config.read_text("utf-8-sig")))
        address = f"{(store / 'db.db').as_uri()}?immutable=1"
        with closing(sqlite3.connect(address, uri=True)) as index:
            present = {ref for (ref,) in index.execute("SELECT ref FROM repos")}
        if wanted and wanted <= present:
            return {"PRE_COMMIT_HOME": str(store)}
    return {}
