"""Does one step's work in view of the user, and proposes its changes as ordinary edits."""

from contextlib import AsyncExitStack

from anyio.to_thread import run_sync

from acp_server.agent.turn import Turn
from acp_server.core.effects import Change
from acp_server.core.events import CallOutput
from acp_server.core.messages import Data
from acp_server.core.text import count, first_few
from acp_server.core.views import CallView
from acp_server.features.fix.bench import TrialSuite
from acp_server.features.fix.repair import as_edit
from acp_server.features.led.index import Index
from acp_server.features.led.jobs import Job
from acp_server.features.led.locating import Place
from acp_server.features.led.trying import SCRIPT_PROBE, Trying, tries_script
from acp_server.features.led.writing import Writing
from acp_server.models.local.progress import shown
from acp_server.snapshots import Snapshots, Unavailable
from acp_server.snapshots.trial import open_trial
from acp_server.source import renaming, syntax
from acp_server.source.definitions import Definition
from acp_server.tools.edit_file import EditArguments, EditFile
from acp_server.tools.write_file import WriteArguments, WriteFile
from acp_server.verify.discovery import discover
from acp_server.verify.reports import Suite
from acp_server.verify.running import Checker, NotRun, with_checker

_DONE = {"Change": "Changed", "Write": "Wrote", "Add": "Added"}


class LedEdit(Data):
    """One file's change. Without `old_text`, the file is new."""

    path: str
    old_text: str
    new_text: str


class Written(Data, tag="led_step"):
    """What a step came to. It is stored, so a turn parked on the diff need not draw again."""

    key: str
    account: str  # For the user, and for the model in later turns.
    changes: tuple[LedEdit, ...] = ()
    places: tuple[Place, ...] = ()


async def written(
    turn: Turn, key: str, job: Job, index: Index, snapshots: Snapshots, instructions: str
) -> Written:
    """Get the job's code from the model. If the tests may not run, it is chosen without them."""
    view = CallView(key, "lead", job.title, "think")

    async def say(line: str) -> None:
        await turn.user.emit(CallOutput(key, f"{line}\n"))

    async def work(checker: Checker | None) -> Written:
        async with shown(turn.user, view), AsyncExitStack() as stack:
            trying = None
            if checker:
                try:
                    trial = await stack.enter_async_context(open_trial(snapshots))
                    bench = TrialSuite(checker, suites[0], trial)
                    trying = Trying(job, index, bench, turn.settings.checks.budget)
                except Unavailable as error:
                    await say(f"The samples will not be run: {error}.")
            writing = Writing(turn, job, index, instructions, say, trying)
            chosen = await writing.run()
        if not chosen:
            advice = "Say it in other words, or ask for less at once."
            return Written(key, f"The model wrote nothing usable: {writing.account()}. {advice}")
        verb, rest = job.title.split(" ", 1)
        doubt = writing.doubt and f"It is the best sample, but may be wrong. {writing.doubt}"
        account = " ".join(filter(None, [f"{_DONE[verb]} {rest}.", writing.note, doubt]))
        places = tuple(Place(*each) for each in chosen.written)
        return Written(key, account, _edits(chosen.files, index), places)

    if suites := await _suites(turn, job):
        try:
            return await with_checker(turn.tools, suites, f"{key}_checks", work)
        except NotRun:
            pass
    return await work(None)


async def renamed(turn: Turn, key: str, old: Definition, new: str, index: Index) -> Written:
    if any(d.name == new and d.owner == old.owner for d in index.of(old.path)):
        return Written(key, f"{old.path} has a `{new}` already. Choose another name.")
    python_or_go = old.language if old.language in ("python", "go") else None
    family = {python_or_go} if python_or_go else {"javascript", "typescript", "tsx"}
    paths = [p for p, t in index.texts.items() if old.name in t and syntax.language_of(p) in family]
    await index.refresh(turn, paths)
    unique = {d.title for d in index.definitions if d.name == old.name} == {old.title}

    def rename() -> dict[str, str]:
        return {p: renaming.renamed(p, index.texts[p], old, new, unique) for p in paths}

    files = await run_sync(rename)
    edits = _edits(files, index)
    account = f"Renamed {old.title} to {new} in {count(len(edits), 'file')}."
    if left := [path for path, text in files.items() if renaming.mentions(text, old.name)]:
        account += f" The old name is still in {first_few(left)}, where it may mean something else."
    if index.unread:
        account += f" Not searched: {first_few(index.unread)}."
    title = f"{old.owner}.{new}".lstrip(".")
    return Written(key, account, edits, (Place(old.path, title),))


async def propose(turn: Turn, done: Written) -> str:
    """Propose each file's change. If one is not applied, stop there, and return why."""
    for number, edit in enumerate(done.changes):
        call_id = f"{done.key}_edit_{number}"
        if call_id in dict(turn.state.written):  # Before the turn was parked.
            continue
        if edit.old_text:
            arguments = EditArguments(edit.path, edit.old_text, edit.new_text)
            result = await turn.tools.perform(EditFile(), arguments, call_id)
        elif await turn.workspace.read(turn.workspace.resolve(edit.path)):
            return f"{edit.path} exists, and could not be read for this. It was not changed."
        else:
            content = WriteArguments(edit.path, edit.new_text)
            result = await turn.tools.perform(WriteFile(), content, call_id)
        if call_id not in dict(turn.state.written):
            earlier = f" {count(number, 'file')} had been changed before it." if number else ""
            return f"{edit.path} was not changed. {result.text.splitlines()[0]}{earlier}"
    return ""


def _edits(files: dict[str, str], index: Index) -> tuple[LedEdit, ...]:
    edits = []
    for path, text in files.items():
        if not (before := index.texts.get(path)):
            edits.append(LedEdit(path, "", text))
        elif before != text:
            passage = as_edit("", Change(path, before, text))
            edits.append(LedEdit(path, passage.old_text, passage.new_text))
    return tuple(edits)


async def _suites(turn: Turn, job: Job) -> list[Suite]:
    """The commands that try the samples: first the project's tests, if it has any."""
    if turn.settings.checks.run == "off":
        return []
    found = await run_sync(discover, turn.workspace.root, [job.path], turn.settings.check)
    fallback = [Suite("unittest", "python3 -m unittest")] * (job.language == "python")
    return [*(found.suites[:1] or fallback), *[SCRIPT_PROBE] * tries_script(job)]
