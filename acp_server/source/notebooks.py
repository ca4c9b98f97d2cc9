"""Shows a Jupyter notebook as cells of plain text, and turns that text, edited, back into JSON.

Invariant: pure. A cell that an edit leaves alone keeps its bytes, and no base64 is shown.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from acp_server.core.effects import split_lines
from acp_server.core.errors import ToolError
from acp_server.core.patterns import lazy_pattern
from acp_server.core.terminal_text import plain
from acp_server.source.matching import Missing, Outcome, Replaced, replace_passage

Cell = dict[str, Any]

HOW_TO_EDIT = (
    "[A notebook. Edit its cells as shown. A new line <cell code> or <cell markdown> adds one.]"
)
LONGEST_OUTPUT = 2000  # Characters shown of one cell's outputs.
_MARK = r"<(?:cell (?:(\d+) )?(code|markdown|raw)|output)>"
_MARK_LINE = lazy_pattern(rf"^{_MARK}$\n?", re.MULTILINE)
_LIKE_A_MARK = lazy_pattern(rf"^(?=\\*{_MARK}$)", re.MULTILINE)
_ESCAPED_MARK = lazy_pattern(rf"^\\(?=\\*{_MARK}$)", re.MULTILINE)
# Marks are written in private characters while a passage is looked for in the sources alone.
_HIDE = {code: 0x10FF00 + code for code in range(32, 127)}
_REVEAL = {hidden: code for code, hidden in _HIDE.items()}
_BASE64 = lazy_pattern(r"(?<=;base64,)[A-Za-z0-9+/=]{100,}")
_OMITTED = lazy_pattern(r"(?<=;base64,)\[omitted \w{8}\]")


class _File(msgspec.Struct):
    cells: list[msgspec.Raw]
    nbformat_minor: int = 0


class Notebook:
    """A notebook's JSON text and its cells."""

    def __init__(self, text: str) -> None:
        """Raises `ValueError` for text that is no notebook of format 4."""
        file = msgspec.json.decode(text, type=_File)
        self._text = text
        self._has_ids = file.nbformat_minor >= 5
        self._written = [bytes(raw).decode() for raw in file.cells]
        self._cells: list[Cell] = [json.loads(each) for each in self._written]
        if any(cell["cell_type"] not in ("code", "markdown", "raw") for cell in self._cells):
            raise ValueError("unknown cell type")
        self._sources = [_joined(cell["source"]) for cell in self._cells]
        self._outputs = [_outputs(cell) for cell in self._cells]

    def shown(self, outputs: bool = True) -> str:
        parts = []
        for index, cell in enumerate(self._cells):
            parts.append(f"<cell {index + 1} {cell['cell_type']}>\n{_shown(self._sources[index])}")
            if outputs and self._outputs[index]:
                parts.append(f"<output>\n{_shown(self._outputs[index])}")
        return "".join(parts)

    def replace_passage(self, old: str, new: str, everywhere: bool) -> Outcome:
        """Replace a passage of `shown()`, and give the JSON.

        The sources are tried first: marks hold words and numbers, and tracebacks repeat lines.
        """
        bare = self.shown(outputs=False)
        sources = _MARK_LINE.sub(lambda mark: mark[0].translate(_HIDE), bare)
        has_marks = re.search(_MARK, old + new)
        for text in (sources, bare, self.shown()) if has_marks else (sources,):
            outcome = replace_passage(text, old, new, everywhere=everywhere)
            if isinstance(outcome, Replaced):
                return replace(outcome, text=self.edited(outcome.text.translate(_REVEAL)))
            if not isinstance(outcome, Missing):
                break
        whole = replace_passage(self.shown(), old, new)  # For line numbers as they are read.
        return Missing(None) if isinstance(whole, Replaced) else whole

    def edited(self, shown: str) -> str:
        """The JSON for an edited form of `shown()`. A changed cell loses its outdated outputs."""
        omitted = {_stand_in(data): data for data in _BASE64.findall("\n".join(self._sources))}
        wanted, written = list(_parse(shown)), []
        unchanged = self._unchanged(wanted)
        unused = set(range(len(self._cells))) - set(unchanged.values())
        for place, (index, kind, body) in enumerate(wanted):
            if place in unchanged:
                written.append(self._written[unchanged[place]])
                continue
            old = self._cells[index] if index in unused else None
            unused.discard(index)
            source = _ESCAPED_MARK.sub("", body.removesuffix("\n"))
            source = _OMITTED.sub(lambda found: omitted.get(found[0], found[0]), source)
            cell = old or self._new_cell(f"{len(written)} {shown}")
            written.append(self._write(_with_source(cell, kind, source)))
        return self._with_cells(written)

    def _unchanged(self, wanted: list[tuple[int, str, str]]) -> dict[int, int]:
        """The old index of each cell whose text is as it was, by its place. Models renumber."""
        left = {n: (c["cell_type"], _shown(self._sources[n])) for n, c in enumerate(self._cells)}
        found = {}
        for place, (index, kind, body) in enumerate(wanted):
            if left.get(index) == (kind, body):
                found[place] = index
                del left[index]
        by_text = {text: index for index, text in left.items()}
        for place, (_, kind, body) in enumerate(wanted):
            if place not in found and (kind, body) in by_text:
                found[place] = by_text.pop((kind, body))
        return found

    def _new_cell(self, seed: str) -> Cell:
        # Not random: a parked edit must come out the same when it is made again.
        return {"metadata": {}} | ({"id": _digest(seed + self._text)} if self._has_ids else {})

    @property
    def _indent(self) -> str | None:
        found = re.match(r"\s*\{\n([ \t]*)", self._text)
        return found[1] if found else None

    @property
    def _cell_margin(self) -> str:
        return "" if self._indent is None else "\n" + 2 * self._indent

    def _write(self, cell: Cell) -> str:
        text = json.dumps(cell, indent=self._indent, ensure_ascii=False, sort_keys=True)
        return text.replace("\n", self._cell_margin)

    def _with_cells(self, written: list[str]) -> str:
        if written == self._written:
            return self._text
        first = re.escape(self._written[0][:200]) if self._written else r"\]"
        opening = re.search(rf'"cells"\s*:\s*\[(?=\s*{first})', self._text)
        if not opening:
            raise ToolError("unsupported", "This notebook's list of cells cannot be found.")
        end = opening.end()
        for cell in self._written:
            end = self._text.index(cell, end) + len(cell)
        margin = self._cell_margin
        cells = margin + f",{margin or ' '}".join(written)
        closing = "" if self._written else self._cell_margin.removesuffix(self._indent or "")
        return self._text[: opening.end()] + cells + closing + self._text[end:]


def as_notebook(name: str, text: str | None) -> Notebook | None:
    """The file as a notebook. None for any other file, and for a damaged one: that is text."""
    if not name.lower().endswith(".ipynb") or text is None:
        return None
    try:
        return Notebook(text)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


def readable(name: str, text: str) -> str:
    """A file's text as the model reads it: cells for a notebook, and otherwise as it is."""
    notebook = as_notebook(name, text)
    return notebook.shown() if notebook else text


def storable(name: str, before: str | None, text: str) -> str:
    """The opposite of `readable`, for the text that replaces `before`. JSON is left as it is."""
    if not name.lower().endswith(".ipynb"):
        return text
    notebook = as_notebook(name, before)
    if not _MARK_LINE.match(text.lstrip("\n")) and (not notebook or text.lstrip()[:1] == "{"):
        return text
    empty = {"cells": [], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}
    return (notebook or Notebook(json.dumps(empty, indent=1) + "\n")).edited(text)


def _parse(shown: str) -> Iterator[tuple[int, str, str]]:
    """Each cell's old index (-1 if it is new), its kind and its text."""
    lead, *parts = _MARK_LINE.split(shown)
    if lead.strip():
        raise ToolError("bad_arguments", "A notebook starts with a line such as <cell code>.")
    for number, kind, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        if kind:
            yield int(number or 0) - 1, kind, body


def _with_source(cell: Cell, kind: str, source: str) -> Cell:
    foreign = ("attachments",) if kind == "code" else ("outputs", "execution_count")
    kept = {key: value for key, value in cell.items() if key not in foreign}
    unrun: Cell = {"outputs": [], "execution_count": None} if kind == "code" else {}
    return kept | unrun | {"cell_type": kind, "source": split_lines(source)}


def _shown(text: str) -> str:
    text = _BASE64.sub(lambda found: _stand_in(found[0]), text)
    return _LIKE_A_MARK.sub(r"\\", text) + "\n"


def _outputs(cell: Cell) -> str:
    text = "\n".join(plain(_output(each)).rstrip("\n") for each in cell.get("outputs") or ())
    if len(text) <= LONGEST_OUTPUT:
        return text
    half = LONGEST_OUTPUT // 2
    return f"{text[:half]}\n[... {len(text) - 2 * half} more characters]\n{text[-half:]}"


def _output(output: dict[str, Any]) -> str:
    if "ename" in output:
        return "\n".join(output.get("traceback") or [f"{output['ename']}: {output.get('evalue')}"])
    data = output.get("data") or {}
    text = _joined(output.get("text") or data.get("text/markdown") or data.get("text/plain") or "")
    unshown = [kind for kind in data if not text or not kind.startswith("text/")]
    return " ".join(filter(None, [text, *(f"[{kind}]" for kind in unshown)]))


def _joined(lines: str | list[str]) -> str:
    return "".join(lines).encode(errors="replace").decode()


def _stand_in(data: str) -> str:
    return f"[omitted {_digest(data)}]"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
