"""Reads the text of a PDF, in a process that can be stopped: a damaged file can take for ever."""

import sys
from contextlib import suppress
from pathlib import Path

from acp_server.core.errors import ToolError
from acp_server.processes.running import Launch, command_environment, run_process
from acp_server.workspace import pdf_pages


def is_pdf(path: Path) -> bool:
    if path.suffix.lower() == ".pdf" and path.is_file():
        with suppress(OSError), path.open("rb") as file:
            return b"%PDF-" in file.read(1024)
    return False


async def pdf_text(path: Path, lines: int | None) -> tuple[str, bool]:
    """Whole pages until there are that many lines, and whether those are all of the pages."""
    output: list[str] = []

    async def keep(text: str) -> None:
        output.append(text)

    argv = (sys.executable, "-P", "-W", "ignore", pdf_pages.__file__, str(path), str(lines or 0))
    # Not in the project, where a relative PYTHONPATH would find the project's code.
    launch = Launch(argv, Path(path.anchor), command_environment(()))
    code = (await run_process(launch, keep, None)).code
    text = "".join(output)
    if code not in (0, pdf_pages.MORE):
        why = text.strip().rpartition("\n")[2][:200]
        raise ToolError("unsupported", f"{path.name} cannot be read as a PDF: {why}")
    return text, code == 0
