"""Describes versions of one file, and reapplies the change between two of them to a third.

Invariant: `reapply` keeps all that the third version has of its own, or it raises `Collision`.
"""

from msgspec.structs import replace

from acp_server.core.files import Kind
from acp_server.core.messages import Data
from acp_server.source.merge import merge
from acp_server.workspace.disk import MAX_BYTES
from acp_server.workspace.encoding import Document, decode, from_text


class Collision(Exception):
    """Both sides changed the same lines, or a file that cannot be merged."""


class Version(Data):
    """One file's content at one moment.

    A link's `data` is its target. A file that is left out has a stand-in for its bytes.
    """

    data: bytes
    kind: Kind = "file"
    exact: bool = True  # False for an edit's text, which says nothing of line ends or the mode.
    mode: int = 0  # Its permissions, where they are known.

    @classmethod
    def of_text(cls, text: str | None) -> "Version | None":
        return None if text is None else cls(text.encode(errors="replace"), exact=False)

    @property
    def document(self) -> Document | None:
        if self.kind in ("link", "left_out") or len(self.data) > MAX_BYTES:
            return None
        return decode(self.data) if self.exact else from_text(self.data.decode())

    @property
    def text(self) -> str | None:
        document = self.document
        return document.text if document else None


class Step(Data):
    """What one edit or command did to a file. None means that the file does not exist."""

    before: Version | None
    after: Version | None


def backwards(steps: list[Step]) -> list[Step]:
    return [Step(step.after, step.before) for step in reversed(steps)]


def forced(steps: list[Step], present: Version | None) -> Version | None:
    """Reapply each step. Where one collides, its result replaces the present content."""
    for step in steps:
        try:
            present = reapply(step, present)
        except Collision:
            present = step.after
    return present


def reapply(step: Step, present: Version | None) -> Version | None:
    """Apply the step to `present`, which may differ from the version that it started from."""
    before, after = step.before, step.after
    if same(present, before):
        if not (present and before and after):
            return after
        if after.exact:
            return replace(_with_mode(step, present), data=after.data, exact=True)
        return _holding(after.text, present)
    if same(present, after):
        return present
    if not (present and before and after):
        raise Collision
    if before.data == after.data and "link" not in (before.kind, after.kind, present.kind):
        return _with_mode(step, present)  # Only the mode.
    base, ours, theirs = before.text, after.text, present.text
    if base is None or ours is None or theirs is None:
        raise Collision
    return _holding(merge(base, ours, theirs), _with_mode(step, present))


def same(one: Version | None, other: Version | None) -> bool:
    """Whether the content is the same, whatever the mode."""
    if one is None or other is None:
        return one is other
    if one.exact and other.exact:
        modes = {one.kind, other.kind} <= {"file", "executable"}
        return one.data == other.data and (modes or one.kind == other.kind)
    return one.text == other.text


def joined(steps: list[Step]) -> list[Step]:
    """Combine consecutive steps with nobody else's change between them.

    One step merges more often than several.
    """
    result: list[Step] = []
    for step in steps:
        if result and same(result[-1].after, step.before) and _alike(result[-1], step):
            step = Step(result.pop().before, step.after)
        result.append(step)
    return [step for step in result if step.before != step.after]


def _alike(first: Step, second: Step) -> bool:
    """Whether two steps can be combined.

    Combining an edit's text with a command's bytes would lose what the command did to the mode.
    """
    versions = (first.before, first.after, second.before, second.after)
    return len({version.exact for version in versions if version}) < 2


def _with_mode(step: Step, present: Version) -> Version:
    """`present`, with what the step did to the kind of file and to its permissions."""
    before, after = step.before, step.after
    assert before and after
    if before.exact and after.exact and before.kind != after.kind:
        return replace(present, kind=after.kind, mode=after.mode)
    changes = before.mode and after.mode and before.mode != after.mode
    return replace(present, mode=after.mode) if changes else present


def _holding(text: str | None, style: Version) -> Version:
    """`text` with the encoding, line ends and mode of `style`."""
    document = style.document
    if text is None or document is None:
        raise Collision
    try:
        return replace(style, data=document.encode(text))
    except UnicodeEncodeError as error:
        raise Collision from error
