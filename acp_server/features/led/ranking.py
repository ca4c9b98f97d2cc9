"""Ranks definitions by how well they match a request. All of this is pure."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from pathlib import PurePosixPath

from acp_server.core.messages import Data
from acp_server.source.definitions import Definition

# What a word counts for in each part of a definition.
NAME, OWNER, FILE, SUMMARY, BODY = 3.0, 1.5, 1.0, 1.5, 0.6
# What other facts add. A rare word that matches the name gives about 8.
WHOLE_NAME = 3.0  # The request holds all the words of the name.
SPELT = 10.0  # The request spells the name as code: `name`, name(, a_name, aName.
USED = 5.0  # Its code holds a number or a compound name from the request, and no other does.
QUOTED = 12.0  # Its code holds a phrase that the request quotes, such as an error's message.
IN_FILE = 10.0  # The request names or attaches the file.
AT_LINE = 20.0  # A traceback or a selection points into it.
SHORT = 0.4  # What is left of a word of up to three letters, which in most languages says little.
ASIDE = 0.5  # What is left of a score in examples, docs and scripts.

FRAME = re.compile(r"""([\w./-]+\.\w+)(?:", line |:|#L)(\d+)""")
_ASIDES = {
    *("docs", "doc", "examples", "example", "demos", "demo"),
    *("bench", "benchmarks", "scripts", "vendor", "dist"),
}

# What people say for the methods that a language calls by itself.
_MEANINGS = {
    **dict.fromkeys(("__init__", "constructor"), "construction creating"),
    **dict.fromkeys(("__str__", "toString", "String"), "printing printed shows"),
    "__repr__": "printing display REPL",
    "__eq__": "equal equality comparing",
    "__len__": "length",
    "__iter__": "iterating looping",
    "__add__": "plus sum",
    "__sub__": "subtracting minus",
    "__mul__": "multiplying times",
}


class Match(Data):
    """A definition, and how well it matches."""

    definition: Definition
    score: float


def rank(request: str, definitions: Sequence[Definition]) -> list[Match]:
    """The best first. Words are weighed as in BM25: a rare one counts for more."""
    weights = [_weights(each) for each in definitions]
    asked = telling_words(request)
    having = Counter(word for each in weights for word in asked & each.keys())
    rarity = {word: math.log(1 + (len(weights) + 1) / (n + 0.5)) for word, n in having.items()}
    rarity = {word: r * (SHORT if len(word) < 4 else 1) for word, r in rarity.items()}
    spelt, frames = spelt_as_code(request), FRAME.findall(request)
    files = set(files_in(request, {each.path for each in definitions}))
    held = _held(request, definitions)
    matches = []
    for each, weight, holds in zip(definitions, weights, held, strict=True):
        score = sum(rarity[word] * 2 * w / (w + 1.5) for word in rarity if (w := weight.get(word)))
        own = set(words_in(each.name))
        # Of `parse` and `parse_date_range`, a request that says "parse" means the first.
        if own and own <= asked and len(each.name) > 2:  # One word is often said by chance.
            score += (WHOLE_NAME + sum(rarity[word] for word in own)) / (1 + (len(own) == 1))
        score += WHOLE_NAME * (len(asked & set(words_in(each.owner))) > 1)
        score += SPELT * (each.name in spelt) + SPELT / 2 * (each.owner in spelt)
        score += holds + IN_FILE * (each.path in files) + AT_LINE * _pointed_at(each, frames)
        aside = _ASIDES & set(PurePosixPath(each.path).parts) and each.path not in files
        matches.append(Match(each, score * ASIDE if aside else score))
    return sorted(matches, key=lambda match: -match.score)


def best_line(request: str, definition: Definition) -> str:
    """The line of a definition's body that shares the most with the request, if any does."""
    asked = {word for word in telling_words(request) if len(word) > 1}
    lines = (line.strip() for line in definition.code.split("\n")[1:])
    return max(["", *lines], key=lambda line: len(asked & set(words_in(line))))


def words_in(text: str) -> list[str]:
    """A text's words in lower case, with identifiers split and endings such as "-ing" cut off."""
    # Chinese and Japanese, which begin at U+2E80, put no space around a name.
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_\u2e80-\uffff]+|\d+|[^\W!-\u2e7f]+", text)
    return [re.sub(r"(?<=...)(ing|ed|es|e|(?<!s)s)$", "", word.lower())[:7] for word in words]


# Words of any request. Code seldom has them, so by their rarity they would count for much.
_COMMON = frozenset(
    words_in(
        "a add alone also an and are as at be but by come comes contains do does for from give "
        "gives has have i in instead is it its keep left like make me need not now of on only or "
        "our out please same should so that the their them then there this to too up use we "
        "want when which with work would"
    )
)


def telling_words(request: str) -> set[str]:
    return set(words_in(request)) - _COMMON


def is_english(request: str) -> bool:
    words = [word for word in words_in(request) if not word.isdigit()]
    return 6 * sum(word in _COMMON and len(word) > 1 for word in words) >= len(words)


def spelt_as_code(request: str) -> set[str]:
    """The words that can only be names from a program."""
    quoted = " ".join(re.findall(r"`([^`\n]+)`", request))
    marked = (
        r"(?<![\w$])(?:[\w$]++(?=\(|\.[a-zA-Z_])|(?<=\w\.)[a-zA-Z_]\w*|\w*_\w+|\w*[a-z][A-Z]\w*)"
    )
    return {*re.findall(r"[\w$]+", quoted), *re.findall(marked, request)}


def paths_in(request: str) -> list[str]:
    """The words that look like a file's path."""
    found = re.findall(r"(?<![\w/:.~-])(?:\./)?([\w./-]*\w\.[a-z]{1,4})(?![\w(/])", request)
    return list(dict.fromkeys(found))


def files_in(request: str, files: Collection[str]) -> list[str]:
    """The files that the request names, by their whole path or by its end."""
    said = [f"/{path}" for path in paths_in(request)]
    return sorted(f for f in files if any(f"/{f}".endswith(p) or p.endswith(f"/{f}") for p in said))


def _held(request: str, definitions: Sequence[Definition]) -> list[float]:
    """What each definition gains by holding pieces of the request letter for letter."""
    quotes = (quoted for _, quoted in re.findall(r"""(?<!\w)(['"`])(.{8,}?)\1(?!\w)""", request))
    phrases = (each for quoted in quotes for each in re.split(r"[:(){}\d]", quoted))
    worth = {each.strip(): QUOTED for each in phrases if each.strip().count(" ") > 1}
    worth |= dict.fromkeys(re.findall(r"\d{3,}(?:\.\d+)?", request), USED)
    worth |= {name: USED for name in spelt_as_code(request) if re.search(r"._|.[A-Z]", name)}
    gains = [0.0] * len(definitions)
    for piece, gain in worth.items():
        pattern = re.compile(rf"(?<!\w){re.escape(piece)}(?!\w)")
        holding = [
            place
            for place, each in enumerate(definitions)
            if each.kind != "class" and piece in each.code and pattern.search(each.code)
        ]
        for place in holding:
            gains[place] += gain / math.sqrt(len(holding))
    return gains


def _pointed_at(definition: Definition, frames: Sequence[tuple[str, str]]) -> float:
    """1 for the last place that the request names, as in Python's tracebacks; less for others."""
    inside = [
        number
        for number, (path, line) in enumerate(frames, 1)
        if f"/{path}".endswith(f"/{definition.path}")
        and definition.first <= int(line[:9]) <= definition.last
    ]
    return 0.5 + 0.5 * inside[-1] / len(frames) if inside else 0


@lru_cache(maxsize=50_000)
def _weights(definition: Definition) -> dict[str, float]:
    body = "" if definition.kind == "class" else f"{definition.code} {definition.doc}"
    path = PurePosixPath(definition.path)
    weights: dict[str, float] = {}
    for text, weight in (
        (definition.name, NAME),
        (_MEANINGS.get(definition.name, ""), NAME),
        (definition.owner, OWNER),
        (path.stem, FILE),
        (definition.summary, SUMMARY),
        (body, BODY / (1 + len(body) / 1500)),  # A long text holds many words by chance.
    ):
        for word in set(words_in(text)):
            weights[word] = weights.get(word, 0) + weight
    return weights
