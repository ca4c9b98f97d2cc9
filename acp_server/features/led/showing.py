"""Decides how much of a definition the model sees. All of this is pure."""

from collections import Counter

from acp_server.features.led.ranking import telling_words, words_in
from acp_server.source import excerpts, tables
from acp_server.source.definitions import Definition

EXCERPT = 600  # Characters. A small machine needs 20 seconds to read and copy so many.


def shown(definition: Definition, request: str) -> str:
    """A definition without comments, and without what does not matter if it is long."""
    if definition.kind == "value":
        said = set(words_in(request))
        return tables.shortened(definition, lambda entry: len(said & set(words_in(entry))))
    hidden, code = left_out(definition, request), iter(definition.code.split("\n"))
    kept: list[str] = []
    wanted = next(code)
    for row, line in enumerate(definition.text.split("\n")):
        if line != wanted:
            continue
        wanted = next(code, "\n")
        # Without a mark, the model would define the variables that seem to be missing.
        mark = f"{line[: len(line) - len(line.lstrip())]}{comment_mark(definition.language)} ..."
        if row in hidden:
            kept += [mark] * (kept[-1].strip() != mark.strip())
        elif not _is_comment(line, definition.language):
            kept.append(line)
    return "\n".join(kept)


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


def _is_comment(line: str, language: str) -> bool:
    return line.lstrip().startswith(comment_mark(language))
