"""The edit_file tool."""

from typing import TYPE_CHECKING

from anyio.to_thread import run_sync

from acp_server.core.effects import Change, Write, split_lines
from acp_server.core.errors import ToolError
from acp_server.core.messages import Data
from acp_server.core.views import Location
from acp_server.source.matching import (
    Ambiguous,
    Missing,
    Outcome,
    Passage,
    Replaced,
    replace_passage,
)
from acp_server.source.notebooks import as_notebook, storable
from acp_server.tools.excerpts import not_found, numbered
from acp_server.tools.function_edits import with_functions
from acp_server.tools.tool import Intent, Proposal, Tool
from acp_server.workspace.encoding import to_lf
from acp_server.workspace.workspace import Workspace

if TYPE_CHECKING:
    from acp_server.tools.call import Call

_CANDIDATES_SHOWN = 5
_LINES_SHOWN = 40


class EditArguments(Data):
    """Replace old_text, which must occur once unless replace_all. Omit line numbers."""

    path: str
    old_text: str
    new_text: str
    replace_all: bool = False


class EditFile(Tool[EditArguments]):
    """Proposes replacing a passage of a file."""

    name = "edit_file"
    arguments = EditArguments
    kind = "edit"

    def intent(self, args: EditArguments, workspace: Workspace) -> Intent:
        path = workspace.resolve(args.path)
        effect = Write(path, workspace.link(args.path))
        return Intent(f"Edit {workspace.label(path)}", (effect,), (Location(str(path)),))

    async def run(self, args: EditArguments, call: "Call") -> Proposal:
        path = call.workspace.resolve(args.path)
        before = await call.workspace.read(path)
        old, new = to_lf(args.old_text), to_lf(args.new_text)
        if not old and not before:
            return Proposal((Change(str(path), before, storable(path.name, None, new)),))
        if before is None:
            raise await not_found(path, call)
        if not old and call.reads_freely(path):  # A refusal names the file's functions.
            after = await run_sync(with_functions, str(path), before, new)
            return Proposal((Change(str(path), before, after),))
        if not old:
            advice = "To insert, give a line beside the place, and repeat it in new_text."
            raise ToolError("bad_arguments", f"old_text is empty. {advice}")
        outcome, searched = await run_sync(_replace, path.name, before, old, new, args.replace_all)
        if not isinstance(outcome, Replaced):
            # A refusal quotes the file, which the right to write it does not allow.
            lines = split_lines(searched) if call.reads_freely(path) else []
            raise _refusal(outcome, call.workspace.label(path), lines)
        if outcome.text == before:
            raise ToolError("bad_arguments", "This changes nothing. Make new_text differ.")
        return Proposal((Change(str(path), before, outcome.text),), _note(outcome))


def _replace(name: str, text: str, old: str, new: str, everywhere: bool) -> tuple[Outcome, str]:
    """The outcome, and the text that its line numbers refer to."""
    if not (notebook := as_notebook(name, text)):
        return replace_passage(text, old, new, everywhere=everywhere), text
    outcome = notebook.replace_passage(old, new, everywhere)
    if isinstance(outcome, Replaced):
        return outcome, text
    # What the cells do not show, such as the kernel's name, can be edited as JSON.
    in_json = replace_passage(text, old, new, everywhere=everywhere)
    if isinstance(outcome, Missing) and isinstance(in_json, Replaced):
        return in_json, text
    return outcome, notebook.shown()


def _note(outcome: Replaced) -> str:
    notes = [f"Replaced {outcome.count} occurrences."] if outcome.count > 1 else []
    if outcome.reindented:
        notes.append("The whitespace differed, so the file's own indentation was used.")
    return " ".join(notes)


def _refusal(outcome: Ambiguous | Missing, label: str, lines: list[str]) -> ToolError:
    def quote(passage: Passage, height: int) -> str:
        end = min(passage.end, passage.start + height)
        return "\n".join(numbered(lines, passage.start - 1, end + 1, columns=300))

    if isinstance(outcome, Ambiguous):
        distinct = list(dict.fromkeys(outcome.passages))[:_CANDIDATES_SHOWN]
        quotes = "\n...\n".join(quote(each, _LINES_SHOWN // len(distinct)) for each in distinct)
        problem = f"old_text occurs {len(outcome.passages)} times in {label}, so nothing changed."
        advice = "Add neighbouring lines to single one out, or set replace_all."
        return ToolError("ambiguous", f"{problem} {advice}\n{quotes if lines else ''}".rstrip())
    problem = f"old_text is not in {label}, so nothing changed."
    if outcome.nearest is None or not lines:
        return ToolError("no_match", f"{problem} Read the file, and copy the passage exactly.")
    closest = quote(outcome.nearest, _LINES_SHOWN)
    return ToolError("no_match", f"{problem} Copy it exactly. The closest passage is:\n{closest}")
