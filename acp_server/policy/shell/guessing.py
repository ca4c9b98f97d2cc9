"""Works out what `$f`, `$PWD` and `{a,b}` stand for, where the script's own text says so.

Invariant: a guess may be too wide or incomplete. It is enough to deny or to ask, never to allow.
"""

import glob
import os
from collections.abc import Iterator, Sequence
from itertools import islice

from acp_server.core.patterns import lazy_pattern
from acp_server.policy.shell.operands import Places
from acp_server.policy.shell.parsing import Script
from acp_server.policy.shell.words import Word, read_word

_MOST = 2000  # Guesses for one word.
_VARIABLE = lazy_pattern(r"\$(\w+)|\$\{(\w+)\}")
_BRACES = lazy_pattern(r"(?<!\$)\{([^{}]*,[^{}]*)\}")
_CLASS = lazy_pattern(r"\[[^][/]+\]")
_SLOT = "\ue000"  # Stands for a variable while the quotes around it are read.


class Guesses:
    """The values that one script gives its variables, by assignment or in a `for` loop."""

    def __init__(self, script: Script, places: Places) -> None:
        self._places = places
        self._values = {"PWD": list(places.folders), "HOME": [os.path.expanduser("~")]}
        for name, word in script.values:
            found = [each for guess in self._of(word) for each in places.expand(guess) or ()]
            self._values[name] = [*self._values.get(name, ()), *found][:_MOST]

    def fill(self, words: Sequence[Word]) -> list[Word]:
        """The words, with all that each may stand for in its place. The others stay unknown."""
        return [each for word in words for each in self._of(word) or [word]]

    def _of(self, word: Word) -> list[Word]:
        if word.value is not None:
            return [word]
        source = _CLASS.sub("?", word.source.replace("$(pwd)", "${PWD}"))
        guesses = (each for text in _alternatives(source) for each in self._substituted(text))
        return list(islice(guesses, _MOST))

    def _substituted(self, source: str) -> Iterator[Word]:
        names = {bare or braced for bare, braced in _VARIABLE.findall(source)}
        word = read_word(_VARIABLE.sub(_SLOT, source))
        if word.value is None or len(names) > 1:
            return
        for value in self._values.get(names.pop(), ()) if names else [""]:
            text = word.value.replace(_SLOT, value)
            yield Word(text, text, word.pattern and word.pattern.replace(_SLOT, glob.escape(value)))


def _alternatives(source: str) -> list[str]:
    """What the braces in a word expand to."""
    texts = [source]
    while len(texts) < _MOST and _BRACES.search(texts[0]):
        texts = [each for text in texts for each in _first_opened(text)]
    return texts


def _first_opened(text: str) -> list[str]:
    if not (found := _BRACES.search(text)):
        return [text]
    return [text[: found.start()] + each + text[found.end() :] for each in found[1].split(",")]
