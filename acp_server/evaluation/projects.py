"""Fetches a task's project and the tools that its tests need. Downloads are cached."""

import fcntl
import hashlib
import io
import os
import shutil
import sys
import tempfile
import zipfile
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from acp_server.config import paths
from acp_server.core.errors import AgentError
from acp_server.core.messages import Data
from acp_server.evaluation import trees
from acp_server.evaluation.tasks import Package, Repository, Task
from acp_server.evaluation.trees import Tree
from acp_server.processes.history import GitHistory
from acp_server.processes.running import Launch, ask_process, command_environment

_TOOL_FOLDERS = (".venv", "venv", "node_modules")


class TaskProject(Data):
    """A task's files and reference solution, and the folders that its sandbox shows and hides."""

    start: Tree  # As the agent finds it.
    reference: Tree  # The files of the reference solution.
    tools: tuple[Path, ...] = ()  # Installed environments, shown read-only.
    secrets: tuple[Path, ...] = ()  # Places that hold the solution or its history.

    def write(self, tree: Tree, folder: Path) -> None:
        trees.write(tree, folder)
        for tool in self.tools:
            if tool.name == "node_modules" and not os.path.lexists(folder / tool.name):
                (folder / tool.name).symlink_to(tool)

    def environment(self, folder: Path) -> dict[str, str]:
        """Returns the variables for a copy in `folder`, whose code comes before installed code."""
        inherited = command_environment(())
        env = {k: v for k, v in inherited.items() if not k.startswith(("PYTHON", "ACP_AGENT_"))}
        for tool in self.tools:
            if (tool / "pyvenv.cfg").exists():
                path = f"{tool / 'bin'}{os.pathsep}{env.get('PATH', os.defpath)}"
                env |= {"PATH": path, "VIRTUAL_ENV": str(tool)}
        if any(name.startswith("src/") and name.endswith(".py") for name in self.start):
            env["PYTHONPATH"] = str(folder / "src")
        return env


def home() -> Path:
    """Returns eval's cache folder. Agents and tests see only their own folder and tools in it."""
    folder = paths.cache_dir() / "eval"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder.resolve()


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="run-", dir=home(), ignore_cleanup_errors=True) as name:
        yield Path(name)


async def project_of(task: Task) -> TaskProject:
    if not task.source:
        return TaskProject(
            {}, trees.from_texts(task.solution), await _environment(task.requirements)
        )
    whole = await intact(task.source, task.requirements)
    start, solved = trees.edited(whole.start, task.defect), trees.replaced(whole.start, task.change)
    for old in task.reverted:
        start = trees.reverted(start, old, await _released_file(old.release, old.path))
    reference = {name: solved[name] for name in task.paths}
    return TaskProject(start, reference, whole.tools, whole.secrets)


async def intact(source: Package | Repository, requirements: Sequence[str] = ()) -> TaskProject:
    """Returns the source's project as it is, before a task puts a defect in."""
    tools = await _environment(requirements)
    if isinstance(source, Package):
        archive = io.BytesIO(await _download(source))
        return TaskProject(await run_sync(trees.from_archive, archive, 1), {}, tools)
    root = Path(source.path)
    if not root.is_dir():
        raise AgentError(f"The task's repository is not at {root}. Correct its `source.path`.")
    # `root` may be a folder inside the repository. Then only that folder is the project.
    history = await GitHistory.open(root)
    archive = io.BytesIO(await history.archive(source.commit, root))
    # A linked work tree keeps its history in another folder, beside another checkout.
    storage = await history.storage()
    secrets = (root, storage.parent if storage.name == ".git" else storage)
    own = tuple(root / name for name in _TOOL_FOLDERS if (root / name).is_dir())
    return TaskProject(await run_sync(trees.from_archive, archive), {}, own + tools, secrets)


async def _environment(requirements: Sequence[str]) -> tuple[Path, ...]:
    """Returns a virtual environment with the requirements, and none of our own packages.

    With no requirements there is none, and the Python on PATH is used.
    """
    return (await _venv(requirements),) if requirements else ()


async def _venv(requirements: Sequence[str]) -> Path:
    name = hashlib.sha256(repr((sys.version, sorted(requirements))).encode()).hexdigest()[:12]
    async with _making(home() / f"python-{name}") as (folder, missing):
        if missing:
            await _run(sys.executable, "-m", "venv", str(folder))
        if missing and requirements:
            await _run(str(folder / "bin/pip"), "install", "-q", *requirements)
    return folder


async def _download(package: Package) -> bytes:
    on_npm = package.registry == "npm"
    async with _making(home() / f"{'npm-' * on_npm}{package.requirement}") as (folder, missing):
        if missing and on_npm:
            folder.mkdir()
            flags: tuple[str, ...] = ("--ignore-scripts", "--cache", str(folder / "cache"))
            spec = package.requirement.replace("==", "@")
            await _run("npm", "pack", *flags, "--pack-destination", str(folder), spec)
        elif missing:
            pip, name = await _venv(()) / "bin/pip", package.requirement.partition("=")[0]
            # pip's own cache would be a copy of the solution that the agent could read.
            flags = ("-q", "--no-deps", "--no-cache-dir", "--no-binary", name)
            await _run(str(pip), "download", *flags, "--dest", str(folder), package.requirement)
    if not (archives := [*folder.glob("*.tar.*"), *folder.glob("*.tgz")]):
        raise AgentError(f"{package.requirement} has no source distribution in tar format.")
    content = archives[0].read_bytes()
    if package.sha256 and hashlib.sha256(content).hexdigest() != package.sha256:
        raise AgentError(
            f"{archives[0]} does not match the task's `sha256`. "
            "Correct the task, or delete that file's folder to download it again."
        )
    return content


async def _released_file(release: str, path: str) -> str:
    """Returns a file's text from a release's wheel, which needs no build to download."""
    async with _making(home() / f"wheel-{release}") as (folder, missing):
        if missing:
            flags = ("-q", "--no-deps", "--no-cache-dir", "--only-binary", ":all:")
            pip = await _venv(()) / "bin/pip"
            await _run(str(pip), "download", *flags, "--dest", str(folder), release)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        if (name := path.removeprefix("src/")) not in wheel.namelist():
            raise AgentError(f"{release} has no file {name}. Correct the task's `reverted`.")
        return wheel.read(name).decode()


@asynccontextmanager
async def _making(folder: Path) -> AsyncIterator[tuple[Path, bool]]:
    """Locks a cached folder, and yields it with whether it still has to be made.

    Only one process makes it, and a half-made folder is never used.
    """
    with folder.with_name(f"{folder.name}.made").open("a+") as mark:
        while True:
            try:
                fcntl.flock(mark, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                await anyio.sleep(0.2)
        if missing := not (os.fstat(mark.fileno()).st_size and folder.exists()):
            mark.truncate(0)
            shutil.rmtree(folder, ignore_errors=True)
        yield folder, missing
        if missing:
            mark.write("yes\n")


async def _run(*argv: str) -> None:
    env = {k: v for k, v in command_environment(()).items() if not k.startswith("PYTHON")}
    ended, out, err = await ask_process(Launch(argv, home(), env), b"")
    if ended.code:
        said = " ".join((err or out).strip().splitlines()[-3:])
        raise AgentError(f"`{Path(argv[0]).name} {' '.join(argv[1:])}` failed: {said}")
