"""How each entry of the conversation looks."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.text import Text

from acp_server import __version__
from acp_server.core.text import count
from acp_server.core.verdict import Verdict
from acp_server.terminal.conversation import CallEntry, ConversationEntry, Judged, Note, Said
from acp_server.terminal.diffs import change_rows
from acp_server.terminal.hunks import hunks_of
from acp_server.terminal.markup import Hanging, Prose, highlighted, plain, single
from acp_server.verify.wording import verdict_message

FOLDED_OUTPUT, FOLDED_DIFF = 5, 12  # Lines.
PROMPT_LINES, PROMPT_CHARACTERS = 4, 400  # Shown at each end of a folded prompt.
_STATUSES = {
    "pending": ("○ ", "dim"),
    "in_progress": ("● ", "yellow"),
    "completed": ("✓ ", "green"),
    "failed": ("✗ ", "red"),
}
_NOTES = {"info": ("· ", "dim"), "warning": ("! ", "yellow"), "error": ("✗ ", "red")}
_OUTCOMES = {
    "verified": ("✓", "green"),
    "unverified": ("?", "blue"),
    "cancelled": ("■", "yellow"),
    "needs_approval": ("…", "yellow"),
    "incomplete": ("…", "yellow"),
}


def draw(entry: ConversationEntry, cwd: Path, unfolded: bool, undoable: bool) -> RenderableType:
    match entry:
        case Said("user", text):
            return Hanging("> ", "bold cyan", plain(text, "bold") if unfolded else _prompt(text))
        case Said("thought", text) if unfolded:
            return Hanging("▾ ", "dim", plain(text.strip(), "dim italic"))
        case Said("thought", text):
            latest = text.strip().rpartition("\n")[2]
            return single(("▸ Thinking: ", "dim"), (latest[:400], "dim italic"))
        case Said(_, text):
            return Hanging("  ", "", Prose(text))
        case Note(text, severity):
            mark, style = _NOTES[severity]
            return Hanging(mark, style, plain(text, style))
        case CallEntry():
            return Hanging(*_STATUSES[entry.status], Group(*_call(entry, unfolded)))
        case Judged(verdict):
            return verdict_card(verdict, undoable)
    return _welcome(cwd)


def short_path(path: Path) -> str:
    inside = path.is_relative_to(Path.home())
    return str("~" / path.relative_to(Path.home()) if inside else path)


def _welcome(cwd: Path) -> RenderableType:
    return Group(
        single(("acp-agent ", "bold cyan"), (f"{__version__} in {short_path(cwd)}", "dim")),
        Text("Describe a task. @ attaches a file, / lists commands, /help shows the keys.", "dim"),
    )


def _prompt(text: str) -> RenderableType:
    """A long prompt without its middle: the words around a paste come first or last."""
    lines = text.split("\n")
    first = "\n".join(lines[:PROMPT_LINES])[:PROMPT_CHARACTERS]
    last = "\n".join(lines[-PROMPT_LINES:])[-PROMPT_CHARACTERS:]
    more_lines = len(lines) - 2 - first.count("\n") - last.count("\n")
    more = len(text) - len(first) - len(last)
    if more_lines < PROMPT_LINES and more < PROMPT_CHARACTERS:
        return plain(text, "bold")
    hidden = count(more_lines, "more line") if more_lines > 0 else count(more, "more character")
    return Group(plain(first, "bold"), Text(f"▸ {hidden}", "dim"), plain(last, "bold"))


def _call(call: CallEntry, unfolded: bool) -> Iterator[RenderableType]:
    output = call.output.strip("\n").split("\n") if call.output.strip() else []
    ended_well = call.status == "completed" and not call.exit_code
    shown = (
        output if unfolded else [] if ended_well and not call.changes else output[-FOLDED_OUTPUT:]
    )
    hunks = [hunk for change in call.changes for hunk in hunks_of(change)]
    signs = [row.sign for hunk in hunks for row in hunk.rows]
    facts = [f"+{signs.count('+')} -{signs.count('-')}"] if hunks else []
    facts += [f"exit {call.exit_code}"] if call.exit_code > 1 else []
    facts += [f"▸ {count(len(output), 'line')}"] if len(shown) < len(output) else []
    prompt = "$ " if call.title == call.command else ""
    yield single((prompt, "dim"), (call.title, ""), ("".join(f"  {fact}" for fact in facts), "dim"))
    if unfolded and call.command and (not prompt or len(call.command) > 60 or "\n" in call.command):
        yield Hanging("$ ", "dim", highlighted(call.command, "sh"))
    # A diff that is still proposed stands in the question, and a refused one changed nothing.
    if unfolded or call.applied:
        rows = (row for change in call.changes for row in change_rows(change))
        yield from islice(rows, None if unfolded else FOLDED_DIFF)
        if more := sum(1 for _ in rows):
            yield Text(f"▸ {count(more, 'more line')}", "dim")
    for line in shown:
        whole = unfolded or (call.status == "failed" and len(output) == 1)
        yield Hanging("│ ", "dim", plain(line or " ") if whole else single((line[:400], "dim")))


def outcome_look(verdict: Verdict) -> tuple[str, str]:
    """The mark and the colour of a verdict's outcome."""
    return _OUTCOMES.get(verdict.outcome, ("✗", "red"))


def verdict_card(verdict: Verdict, undoable: bool) -> RenderableType:
    words = verdict_message(verdict, markdown=False)
    if verdict.outcome == "no_changes":
        return Hanging("  ", "", Text(words, "dim"))
    mark, colour = outcome_look(verdict)
    heading, _, rest = words.partition(": ")
    body: list[RenderableType] = [plain(rest)]
    for name, failure in verdict.checks.locations.items() if verdict.checks else ():
        place = ":".join(str(part) for part in (failure.path or name, failure.line) if part)
        body.append(single((f"{place}  ", "red"), (failure.message, "dim")))
    review = f" review {count(len(verdict.changed), 'file')} · "
    keys = Text.assemble(("ctrl+t", "bold"), review, ("ctrl+x", "bold"), " undo")
    return Panel(
        Group(*body),
        title=Text(f"{mark} {heading}", "bold"),
        title_align="left",
        subtitle=keys if undoable else None,
        subtitle_align="right",
        border_style=colour,
    )
