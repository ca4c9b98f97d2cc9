"""Finds, downloads or converts the GGUF file for a `local:` model name."""

import fcntl
import hashlib
import re
import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
from msgspec.structs import replace

from acp_server.config import paths
from acp_server.core.errors import ModelError, UsageError
from acp_server.core.events import CallOutput, CallShown, Notice
from acp_server.core.frontend import User
from acp_server.core.questions import ALLOW, REJECT, Question
from acp_server.core.views import CallView
from acp_server.models.local import hub
from acp_server.models.local.child import last_words, python_launch
from acp_server.models.local.hub import HubFile
from acp_server.models.local.progress import ByteCounter, shown, size_text, view_of
from acp_server.processes.running import run_process

QUANTISATIONS = ("Q4_K_M", "Q4_0", "Q5_K_M", "Q8_0")  # The first that a repository has is taken.
READY = "model.txt"  # Written last; it names the file to load.
CONVERTED = "converted.gguf"
_REPOSITORY = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?::(\w[\w.-]*))?", re.ASCII)
_SHARD = re.compile(r"-\d{5}-of-\d{5}(?=\.gguf$)")
_CONVERTIBLE = re.compile(rb'"model_type"\s*:\s*"(llama|smollm3|granite)"')
_NEEDED_TO_CONVERT = re.compile(
    r"model[^/]*\.safetensors|chat_template\.jinja"
    r"|(config|generation_config|tokenizer|tokenizer_config)\.json"
)


def models_dir() -> Path:
    return paths.cache_dir() / "models"


def downloaded() -> list[str]:
    """The repositories that need no download, as `obtain` takes them."""
    folders = (ready.parent.name for ready in models_dir().glob(f"*--*/{READY}"))
    return sorted(name.replace("--", "/", 1).replace("@", ":") for name in folders)


def at_hand(source: str) -> Path | None:
    """The model's GGUF file, if it needs no download and no conversion."""
    path = Path(source).expanduser().absolute()
    return path if path.suffix == ".gguf" and path.is_file() else _ready(_folder_of(source))


async def obtain(source: str, user: User) -> Path:
    """Return the model's GGUF file, downloading or converting it if needed.

    `source` is a GGUF file, a folder of safetensors, or OWNER/REPOSITORY[:QUANTISATION].
    """
    path = Path(source).expanduser().absolute()
    if path.is_dir():
        return await _from_folder(path, user)
    if path.suffix == ".safetensors" and path.is_file():
        return await _from_folder(path.parent, user)
    if path.is_file():
        return path
    named = _REPOSITORY.fullmatch(source)
    if not named or named[1].endswith(".gguf"):
        raise UsageError(
            f"There is no file or folder {path}. "
            "Check the path, or name a Hugging Face model as local:OWNER/REPOSITORY."
        )
    folder = _folder_of(source)
    return _ready(folder) or await _from_hub(named[1], named[2], folder, user)


def pick_files(repository: str, files: Sequence[HubFile], tag: str | None) -> list[HubFile]:
    """Choose what to fetch: one GGUF with all its shards, or else what a conversion needs."""
    models: dict[str, list[HubFile]] = {}
    for file in sorted(files, key=lambda file: file.path):
        if file.name.endswith(".gguf") and not re.search("mmproj|imatrix", file.name):
            models.setdefault(_SHARD.sub("", file.name), []).append(file)
    for wanted in (tag,) if tag else QUANTISATIONS:
        ending = re.compile(rf"(^|[-._]){re.escape(wanted)}(\.gguf)?$", re.IGNORECASE)
        if name := min(filter(ending.search, models), key=len, default=None):
            return models[name]
    if len(models) == 1 and not tag:
        return next(iter(models.values()))
    if models or tag:
        names = ", ".join(models) or "no GGUF file"
        raise UsageError(f"Name a file as local:{repository}:FILE. That repository has {names}.")
    needed = [file for file in files if _NEEDED_TO_CONVERT.fullmatch(file.path)]
    if not any(file.name.endswith(".safetensors") for file in needed):
        raise UsageError(
            f"{repository} has neither GGUF nor safetensors weights. Name another model."
        )
    return sorted(needed, key=lambda file: file.size)


async def _from_folder(source: Path, user: User) -> Path:
    weights = sorted(source.glob("*.safetensors"))
    if not weights:
        files = [HubFile(path.name) for path in source.glob("*.gguf")]
        return source / pick_files(str(source), files, None)[0].name
    state = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in weights]
    folder = models_dir() / hashlib.sha256(ascii(state).encode()).hexdigest()[:16]
    async with _alone_in(folder, user):
        if not _ready(folder):
            await _convert(source.name, source, folder, user)
            (folder / READY).write_text(CONVERTED)
    return folder / CONVERTED


async def _from_hub(repository: str, tag: str | None, folder: Path, user: User) -> Path:
    files = pick_files(repository, await hub.list_files(repository), tag)
    converts = not files[0].name.endswith(".gguf")
    target = folder / "source" if converts else folder
    async with _alone_in(folder, user):
        if path := _ready(folder):
            return path
        target.mkdir(exist_ok=True)
        for file in files:
            if not (target / file.name).exists() and file.cached:
                (target / file.name).unlink(missing_ok=True)  # A link whose file has gone.
                (target / file.name).symlink_to(file.cached)
        await _download(repository, files, target, user)
        if converts:
            await _convert(repository, target, folder, user)
        name = CONVERTED if converts else files[0].name
        (folder / READY).write_text(name)
        if converts:
            await anyio.to_thread.run_sync(shutil.rmtree, target)
    return folder / name


async def _download(repository: str, files: list[HubFile], folder: Path, user: User) -> None:
    total = sum(file.size for file in files)
    missing = sum(hub.bytes_missing(file, folder) for file in files)
    view = view_of(f"Download {repository} ({size_text(total)})", "fetch")
    if missing > (free := shutil.disk_usage(folder).free):
        raise ModelError(
            f"{repository} needs {size_text(missing)}; {folder} has {size_text(free)} free. "
            "Free some space, or choose a smaller model."
        )
    if missing:
        await _ask(view, f"{size_text(missing)} will be saved under {models_dir()}.", user)
    async with shown(user, view):
        counter = ByteCounter(user, view, total - missing, total)
        for file in files:
            await hub.download(repository, file, folder, counter.add)
            if file.name == "config.json":  # Before the far larger weights.
                _require_convertible(repository, folder)


async def _ask(view: CallView, reason: str, user: User) -> None:
    await user.emit(CallShown(view))
    options = (replace(ALLOW, label="Download"), replace(REJECT, label="Not now"))
    if not (await user.ask(Question(view, options, reason))).option.allows:
        await user.emit(CallShown(replace(view, status="failed", text="The user said no.")))
        raise UsageError("The download was declined, so there is no model. Name one with `model`.")


async def _convert(name: str, source: Path, folder: Path, user: User) -> None:
    _require_convertible(name, source)
    view = view_of(f"Convert {name} for this machine, once", "other")
    output: list[str] = []

    async def relay(text: str) -> None:
        output.append(text)
        await user.emit(CallOutput(view.id, text))

    unfinished = folder / f"{CONVERTED}.part"
    async with shown(user, view):
        ended = await run_process(
            python_launch("convert", str(source), str(unfinished)), relay, None
        )
        if ended.code:
            unfinished.unlink(missing_ok=True)
            raise ModelError(f"{name} could not be converted: {last_words(output, 1)}")
        unfinished.rename(folder / CONVERTED)


def _require_convertible(name: str, folder: Path) -> None:
    config = folder / "config.json"
    if not config.is_file() or not _CONVERTIBLE.search(config.read_bytes()):
        raise UsageError(
            "Only Llama, SmolLM3 and Granite safetensors can be converted, and the config.json of "
            f"{name} names none of these. Name a GGUF of this model instead."
        )


def _folder_of(source: str) -> Path:
    return models_dir() / source.replace("/", "--").replace(":", "@")


def _ready(folder: Path) -> Path | None:
    marker = folder / READY
    path = folder / marker.read_text() if marker.exists() else None
    return path if path and path.is_file() else None


@asynccontextmanager
async def _alone_in(folder: Path, user: User) -> AsyncIterator[None]:
    """Lock a model's folder, because two editors may want the same model at the same moment."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        said = False
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if not said:
                    await user.emit(
                        Notice("Another acp-agent is fetching this model. Waiting for it.")
                    )
                said = True
                await anyio.sleep(0.5)
        yield
