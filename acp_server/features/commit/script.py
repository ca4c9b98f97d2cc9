"""Writes the shell script that makes a commit from an index of its own. It blocks.

Hooks see that index. Afterwards the user's is carried over to the new commit, as on a checkout.
"""

from collections.abc import Iterator
from pathlib import Path
from shlex import quote

from acp_server.features.commit.contents import Contents, Included
from acp_server.snapshots.versions import Version

_SCRIPT = """\
set -e
own() {{ GIT_INDEX_FILE=$temp/index git "$@"; }}
temp=$(mktemp -d); trap 'rm -rf "$temp"' EXIT
index=$(git rev-parse --git-path index) prefix=$(git rev-parse --show-prefix)
if test -e "$index.lock"; then echo "Another git is at work: $index.lock exists."; exit 1; fi
if test "$(git rev-parse -q --verify HEAD)" != {head}; then echo "HEAD has moved."; exit 1; fi
old={old}
test ! -f "$index" || cp -p "$index" "$temp/index"
own read-tree --reset "$old"
{stage}
own commit --cleanup=whitespace --file {message}
{unstage}
git read-tree -m -i "$old" HEAD
{restage}
git update-index -q --refresh >/dev/null || true"""
_MODES = {"executable": "100755", "link": "120000"}


def commit_script(contents: Contents, message: str, folder: Path) -> str:
    """`folder` takes the files that the script reads, so the sandbox must be able to see it."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "message").write_bytes(f"{message}\n".encode(errors="replace"))
    staged = [file for file in contents.files if file.staged]
    unstage = (f"git --literal-pathspecs reset -q HEAD -- {quote(file.name)}" for file in staged)
    return _SCRIPT.format(
        head=quote(contents.head),
        old=contents.head or "$(git hash-object -t tree /dev/null)",
        stage="\n".join(_staging(contents.files, folder)),
        message=quote(str(folder / "message")),
        unstage="\n".join(unstage),
        restage="\n".join(
            _put("git", file, file.restaged, folder / f"staged{number}")
            for number, file in enumerate(staged)
            if file.restaged != file.new
        ),
    )


def _staging(files: tuple[Included, ...], folder: Path) -> Iterator[str]:
    names = "".join(f"{file.name}\0" for file in files if file.whole)
    (folder / "names").write_bytes(names.encode(errors="surrogateescape"))
    yield f"own update-index --add --remove --replace -z --stdin <{quote(str(folder / 'names'))}"
    for number, file in enumerate(files):
        if not file.whole:
            yield _put("own", file, file.new, folder / f"part{number}")


def _put(git: str, file: Included, version: Version | None, place: Path) -> str:
    """The line that gives a file this content in an index, whatever the disk holds."""
    name = quote(file.name)
    if version is None:
        return f"{git} update-index --force-remove -- {name}"
    place.write_bytes(version.data)
    known = f"$({git} --literal-pathspecs ls-files -s -- {name} | cut -c1-6)"
    # What is put back as it was staged has been through git's filters already.
    filters = "--no-filters" if file.contrary and version is file.restaged else f"--path={name}"
    blob = f"$(git hash-object -w {filters} -- {quote(str(place))})"
    entry = f'"${{mode:-100644}}" "$blob" "$prefix"{name}'
    mode = _MODES.get(version.kind, known)
    return f"mode={mode}; blob={blob}; {git} update-index --add --cacheinfo {entry}"
