"""Decides how much of a definition the model sees. All of this is pure."""

import re
from collections import Counter

from acp_server.features.led.ranking import telling_words, words_in
from acp_server.source import excerpts, syntax, tables
from acp_server.source.definitions import Definition

EXCERPT = 600  # Characters. A small machine needs 20 seconds to read and copy so many.


def shown(definition: Definition, request: str) -> str:
    """A definition without comments, and without what does not matter if it is long."""
    if definition.kind == "value":
        said = set(words_in(request))
        return tables.shortened(definition, lambda entry: len(said & set(words_in(entry))))
    return "\n".join(line for line, _ in _lines(definition, request))


def filled(definition: Definition, request: str, new: str) -> str | None:
    """A rewritten excerpt, with the code that its marks stand for. None if the marks differ."""
    runs = [(mark, run) for mark, run in _lines(definition, request) if run]
    lines = new.split("\n")
    places = [row for row, line in enumerate(lines) if re.fullmatch(r"\s*(#|//) \.\.\.", line)]
    if [lines[row] for row in places] != [mark for mark, _ in runs]:
        return None
    for row, (_, run) in zip(places, runs, strict=True):
        lines[row] = "\n".join(run)
    return "\n".join(lines)


def _lines(definition: Definition, request: str) -> list[tuple[str, list[str]]]:
    """The lines that are shown. A mark comes with the lines that it stands for.

    Without a mark, the model would define the variables that seem to be missing.
    """
    hidden, code = left_out(definition, request), iter(definition.code.split("\n"))
    comments = _comment_rows(definition)
    kept: list[tuple[str, list[str]]] = []
    wanted = next(code)
    for row, line in enumerate(definition.text.split("\n")):
        is_code = line == wanted
        wanted = next(code, "\n") if is_code else wanted
        if row in hidden and not kept[-1][1]:
            margin = line[: len(line) - len(line.lstrip())]
            kept.append((f"{margin}{comment_mark(definition.language)} ...", [line]))
        elif row in hidden:
            kept[-1][1].append(line)
        elif is_code and row not in comments:
            kept.append((line, []))
    return kept


def left_out(definition: Definition, request: str) -> set[int]:
    """The rows of a long function, from 0, that the model does not see."""
    if definition.kind != "function":
        return set()
    said = telling_words(request) - set(words_in(definition.name))
    lines = Counter(word for line in definition.code.split("\n") for word in set(words_in(line)))

    def relevance(line: str) -> float:
        return sum(lines[word] ** -0.5 for word in said & set(words_in(line)))

    return excerpts.rows_left_out(definition, relevance, EXCERPT)


def comment_mark(language: str) -> str:
    return "#" if language == "python" else "//"


def _comment_rows(definition: Definition) -> set[int]:
    """The rows that hold only a comment. Splicing keeps those."""
    lines, mark = definition.text.split("\n"), comment_mark(definition.language)
    nodes = syntax.walk(syntax.parse(definition.language, definition.text).root_node)
    rows = (node.start_point[0] for node in nodes if node.type == "comment")
    return {row for row in rows if lines[row].lstrip().startswith(mark)}
