"""Finding a note such as "rest unchanged" that stands where code used to be."""

import re

from acp_server.core.diffs import gaps
from acp_server.core.patterns import lazy_pattern

_COMMENT = r"(#|//|/\*|\{/\*|<!--|--|;|%|\(\*|'''|\"\"\")"
_DOTS = r"(\.\.\.|…)"
_ASIDE = lazy_pattern(rf"(?i){_COMMENT}|{_DOTS}(?!\w+,?$)|[\[(<*_]|(the )?rest of |pass\s*#")
# In any language: a comment or a line that opens or ends with dots, which is no spread syntax.
_DOTTED = lazy_pattern(rf"{_COMMENT}\s*{_DOTS}|[\[(]?{_DOTS}(?![\w(\[{{])|{_COMMENT}.*{_DOTS}\W*$")
_ENGLISH = lazy_pattern(
    r"(?i)\b(rest|remainder|remaining|unchanged|unmodified|as before|as is|omitted|the same"
    r"|same as|no changes?|for brevity|(existing|previous|original|other) \w+)\b"
)
_FOREIGN = lazy_pattern(
    r"(?i)unverändert|inchangé|sin cambios|inalterad|invariat|без изменений|不变|省略|変更なし|생략"
)
# A placeholder is made of these words and the file's own. A real comment says more.
_FILLER = lazy_pattern(
    r"(?i)all|and|are|as|before|below|above|body|brevity|cases?|changes?|class(es)?|code|contents?"
    r"|document|else|everything|existing|file|for|functions?|goes|here|implementation|imports|is|it"
    r"|keep|kept|left|lines|logic|methods?|module|no|of|omitted|original|others?|pass|previous"
    r"|remain(s|der|ing)?|rest|same|stays?|tests|the|unchanged|unmodified|your"
)
_WORD = lazy_pattern(r"\w+")
_MANY = 3  # Lines.


def placeholder(before: str, after: str) -> str | None:
    """Find an added line that stands in for code which the edit removes."""
    old, new = _lines(before), _lines(after)
    added = [line for line in set(new) - set(old) if len(line) < 200 and _ASIDE.match(line)]
    worded = {line for line in added if _says_unchanged(line, before)}
    notes = worded | set(filter(_DOTTED.match, added))
    if not notes:
        return None
    shrinks = len(old) - sum(line not in notes for line in new) >= _MANY
    for start, end, new_start, new_end in gaps(old, new):
        here = [line for line in new[new_start:new_end] if line in notes]
        removed = sum(not re.match(_COMMENT, line) for line in old[start:end])
        lost = removed - (new_end - new_start - len(here))
        for note in here:
            # Dots alone are also an honest stub, which replaces little.
            if lost >= _MANY or (note in worded and (lost > 0 or removed >= _MANY or shrinks)):
                return note
    return None


def _says_unchanged(line: str, before: str) -> bool:
    if not _ENGLISH.search(line):
        return bool(_FOREIGN.search(line))
    strange = {word for word in _WORD.findall(line) if not _FILLER.fullmatch(word)}
    return bool(_DOTTED.match(line)) or len(strange - set(_WORD.findall(before))) <= 1


def _lines(text: str) -> list[str]:
    return [line for line in map(str.strip, text.split("\n")) if line]
