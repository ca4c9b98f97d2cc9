"""Shows a long text in the input box as a short label."""

import re

from acp_server.core.text import count

LONG_LINES, LONG_CHARACTERS = 10, 1_000
_LABEL = re.compile(r"\[Text \d+: [\d,]+ \w+, ctrl\+o unfolds\]")


class Folds:
    """The texts behind the labels. None is forgotten, since an undo may bring its label back."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def fold(self, text: str) -> str:
        """A label for the text if it is long, otherwise the text."""
        lines = text.rstrip("\n").count("\n") + 1
        if lines <= LONG_LINES and len(text) <= LONG_CHARACTERS:
            return text
        size = count(lines, "line") if lines > 1 else count(len(text), "character")
        label = f"[Text {len(self._texts) + 1}: {size}, ctrl+o unfolds]"
        self._texts[label] = text
        return label

    def fold_middle(self, text: str) -> str:
        """Fold an earlier prompt, but for the first and last lines, which are mostly typed."""
        lines = text.split("\n")
        parts = [lines[0], "\n".join(lines[1:-1]), lines[-1]] if lines[2:] else lines
        return "\n".join(map(self.fold, parts))

    def unfold(self, text: str) -> str:
        return _LABEL.sub(lambda label: self._texts.get(label[0], label[0]), text)

    def around(self, line: str, column: int) -> tuple[int, int]:
        """The ends of the label that `column` is inside of. Outside one, both are `column`."""
        labels = (found for found in _LABEL.finditer(line) if found[0] in self._texts)
        return next((f.span() for f in labels if f.start() < column < f.end()), (column, column))
