"""Carries the harmless part of the user's own tool set-up into the sandbox."""

import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from acp_server.core.patterns import lazy_pattern
from acp_server.core.places import within

# Only what is known to hold no secret: a switch, or one of these without a password in its address.
_NPM_SETTING = lazy_pattern(
    r"[a-z-]+\s*=\s*(true|false)"
    r"|((@[\w.-]+:)?registry|cafile|nodedir|node-linker|before|min(imum)?-release-age|save-prefix)"
    r"\s*=[^@$?]*"
)


def npm_settings(env: Mapping[str, str], copy: Path, withheld: Sequence[Path]) -> dict[str, str]:
    """Point npm and pnpm at a copy of `~/.npmrc` that lacks its credentials.

    Without it they would take a private package's name to the public registry. No command may be
    able to write beside `copy`. `withheld` is what the user has chosen to hide.
    """
    original = Path.home() / ".npmrc"
    if "npm_config_userconfig" in map(str.lower, env) or within(original.resolve(), withheld):
        return {}
    with suppress(OSError):
        lines = map(str.strip, original.read_text("utf-8-sig", "replace").splitlines())
        text = "".join(f"{line}\n" for line in lines if _NPM_SETTING.fullmatch(line))
        if not copy.exists() or copy.read_text("utf-8") != text:
            copy.write_text(text, "utf-8")
        return {"npm_config_userconfig": str(copy)}
    return {}


def share_pre_commit_hooks(env: Mapping[str, str], cache: Path) -> None:
    """Tell the sandbox's pre-commit where the user's has installed hooks, to spare a download.

    The store's index names folders by their whole path, so a copy of it is all that this takes.
    """
    usual = Path(env.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pre-commit")
    index = Path(env.get("PRE_COMMIT_HOME") or usual, "db.db")
    copied = cache.with_name(f"{cache.name}-pre-commit")  # Its time is that of the last copy.
    with suppress(OSError), ExitStack() as stack:
        changed = index.stat().st_mtime_ns
        if copied.exists() and copied.stat().st_mtime_ns >= changed:
            return
        # A command can write the cache, so no link in it is followed.
        (cache / "pre-commit").mkdir(exist_ok=True)
        store = os.open(cache / "pre-commit", os.O_DIRECTORY | os.O_NOFOLLOW)
        stack.callback(os.close, store)
        draft = copied.with_name(f"{copied.name}.db")
        shutil.copyfile(index, draft)
        os.replace(draft, "db.db", dst_dir_fd=store)
        copied.touch()
