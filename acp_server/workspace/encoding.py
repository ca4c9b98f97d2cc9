"""Converts between a file's bytes and the plain text, with LF line ends, that everything else works
on.

Invariant: decoding is reversible. Encoding an edited text gives back the bytes of all that the edit
left alone, even where the encoding was guessed wrongly.
"""

import codecs
import re
from contextlib import suppress

from acp_server.core.effects import split_lines
from acp_server.core.messages import Data
from acp_server.core.patterns import lazy_pattern
from acp_server.source.merge import hunks

UNKNOWN = "\N{REPLACEMENT CHARACTER}"

_BOMS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),  # Starts like UTF-16's, so it comes first.
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_SAMPLE = 64 * 1024
_DECLARATION = re.compile(rb"(?:coding|charset)\s*[:=]\s*[\"']?([-\w]+)")
_CONTROL = lazy_pattern(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_STRAY = lazy_pattern("[\udc80-\udcff]")  # A byte that is not UTF-8, as `surrogateescape` keeps it.
_STRAY_OR_UNKNOWN = lazy_pattern(f"[\udc80-\udcff{UNKNOWN}]")


class Document(Data):
    """A text file. `exact` still has the file's own line ends and stray bytes; `text` does not."""

    text: str = ""
    exact: str = ""
    codec: str = "utf-8"
    bom: bytes = b""

    @property
    def plain(self) -> bool:
        """Whether it is UTF-8 with LF, which every editor saves unharmed."""
        return self.codec == "utf-8" and not self.bom and self.exact == self.text

    @property
    def data(self) -> bytes:
        return self.encode(self.text)

    def encode(self, text: str) -> bytes:
        """The file's bytes once it holds `text`. Raises `UnicodeEncodeError`."""
        return self.bom + self.restyle(text).encode(self.codec, _errors(self.codec))

    def restyle(self, text: str) -> str:
        """`text` with this file's line ends and stray bytes. A new line ends like its neighbour."""
        if text == self.text:
            return self.exact
        if self.exact == self.text:
            return text
        if _ends_lines_with_cr(self.exact):
            exact = self.exact.replace("\r", "\n")
            return Document(self.text, exact).restyle(text).replace("\n", "\r")
        old = split_lines(self.exact)
        lines = old.copy()
        for start, end, new in reversed(hunks(split_lines(self.text), split_lines(text))):
            replaced = old[start:end]
            ends = [_line_end(line) for line in replaced or old[max(start - 1, 0) :][:1]]
            ends = [e for e in ends if e] or [_line_end(old[max(start - 2, 0)]) or "\n"]
            styled = (x.replace("\n", ends[min(i, len(ends) - 1)]) for i, x in enumerate(new))
            lines[start:end] = [_with_strays("".join(styled), "".join(replaced))]
        return "".join(lines)


def decode(data: bytes) -> Document | None:
    """Decode a file's bytes. Returns None if they are not text."""
    bom, codec = next((pair for pair in _BOMS if data.startswith(pair[0])), (b"", ""))
    body = data[len(bom) :]
    codec = codec or _guess_codec(body)
    try:
        exact = body.decode(codec, _errors(codec))
    except UnicodeDecodeError:
        return None
    if "\0" in exact or (codec != "utf-8" and _looks_binary(exact[:_SAMPLE])):
        return None
    return from_text(exact, codec, bom)


def from_text(exact: str, codec: str = "utf-8", bom: bytes = b"") -> Document:
    text = exact.replace("\r", "\n") if _ends_lines_with_cr(exact) else to_lf(exact)
    return Document(text if text.isascii() else _STRAY.sub(UNKNOWN, text), exact, codec, bom)


def to_lf(text: str) -> str:
    if "\r\n" not in text:
        return text
    *lines, last = text.split("\n")
    return "\n".join([*(line.rstrip("\r") for line in lines), last])


def _errors(codec: str) -> str:
    return "surrogateescape" if codec == "utf-8" else "strict"


def _ends_lines_with_cr(exact: str) -> bool:
    return "\n" not in exact and "\r" in exact


def _line_end(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :] if line.endswith("\n") else ""


def _with_strays(new: str, old: str) -> str:
    """Give each placeholder in rewritten lines the byte that it stood for, in order."""
    strays = iter(_STRAY_OR_UNKNOWN.findall(old))
    return re.sub(UNKNOWN, lambda _: next(strays, UNKNOWN), new)


def _looks_binary(sample: str) -> bool:
    return len(_CONTROL.findall(sample)) > max(1, len(sample) // 50)


def _guess_codec(data: bytes) -> str:
    if b"\0" in data:
        # UTF-16 without a mark: mostly ASCII, so every other byte is zero.
        even, odd = data[0:_SAMPLE:2], data[1:_SAMPLE:2]
        for codec, high in (("utf-16-le", odd), ("utf-16-be", even)):
            if len(high) > 3 and high.count(0) > 0.8 * len(high):
                return codec
        return "utf-8"
    with suppress(UnicodeDecodeError):
        data.decode()
        return "utf-8"
    lenient = data.decode(errors="replace")
    strays = lenient.count(UNKNOWN)
    if len(lenient) - len(lenient.encode("ascii", "ignore")) >= 2 * strays:
        return "utf-8"  # With some damage: at least half of what is not ASCII is sound.
    declared = _DECLARATION.search(data[:1024])
    if declared and _round_trips(data, name := declared[1].decode()):
        return codecs.lookup(name).name
    return next(c for c in (_detect(data), "cp1252", "latin-1") if _round_trips(data, c))


def _detect(data: bytes) -> str:
    runs = re.findall(rb"[\x80-\xff]+", data)
    if sum(len(run) for run in runs if len(run) > 2) * 4 < sum(map(len, runs)):
        return "cp1252"  # Lone accents among ASCII, where statistics guess worse than the odds.
    from charset_normalizer import from_bytes

    common = "cp1252 cp1251 cp932 gb18030 cp949 big5 euc_jp koi8_r cp1253 cp1255 cp1256 cp874"
    lines = b"\n".join(line for line in data.split(b"\n") if not line.isascii())
    best = from_bytes(lines, cp_isolation=common.split()).best()
    return best.encoding if best else "cp1252"


def _round_trips(data: bytes, codec: str) -> bool:
    try:
        return "\n".encode(codec) == b"\n" and data.decode(codec).encode(codec) == data
    except (UnicodeError, LookupError):
        return False
