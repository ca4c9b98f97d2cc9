"""The text of a settings file, whichever way an editor encoded it."""

import stat
from pathlib import Path

from acp_server.core.errors import UsageError

LARGEST = 100_000_000  # Bytes. Claude Code keeps its history in the file that lists MCP servers.


def read_text(path: Path, largest: int = LARGEST) -> str:
    """Read a settings file as text.

    A missing file is an empty one. Raises `UsageError`, naming the file and the cause.
    """
    try:
        # A repository can link this name to a device or a pipe, which would never end.
        if not stat.S_ISREG((status := path.stat()).st_mode):
            raise UsageError(f"{path}: not a regular file.")
        if status.st_size > largest:
            raise UsageError(f"{path}: it is larger than {largest:,} bytes.")
        raw = path.read_bytes()
        return raw.decode("utf-16" if raw.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}, line {line}: not UTF-8. Save it as UTF-8.") from error
