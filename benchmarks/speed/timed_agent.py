"""acp-agent with a stopwatch on its imports and its main parts: `timed_agent.py LOG ARGS`.

It imports little, so as not to take those imports out of the agent's start.
"""

import atexit
import marshal
import sys
from importlib.machinery import SourceFileLoader
from time import perf_counter

PARTS = {
    "HTTP, in httpx": ("models.connection Connection._send", "models.stream read_reply"),
    "Settings, instructions and skills, read again": (
        "session.extensions ExtensionLoader.ask_for_trust",
    ),
    "Rules, read again and applied": (
        "features.permissions.rules Rules.policy",
        "features.permissions.launcher SandboxLauncher.before",
        "tools.permissions Permissions.decide",
    ),
    "Waiting for the file watcher's news": ("workspace.watcher Subscription.catch_up",),
    "Building and sizing the request": (
        "features.compaction.compactor Compactor.make_room",
        "agent.turn Turn.request",
        "models.bodies write",
    ),
    "Reading and writing the file, with fsync": (
        "workspace.workspace Workspace.read",
        "workspace.workspace Workspace.apply",
    ),
    "Syntax check, and bytes kept for undo": (
        "features.guards.edits EditGuard.review",
        "features.undo.calls RecordCalls.review",
    ),
    "Journal, updates and questions": (
        "journal.journal Journal.append",
        "session.asker Asker.emit",
        "session.asker Asker.ask",
    ),
    "Two snapshots": (
        "features.undo.recorder Recorder._begin",
        "features.undo.recorder Recorder._settle",
    ),
    "Planning the sandbox": ("sandbox.sandbox Sandbox.launch",),
    "The sandbox and its command": ("processes.running run_process",),
}
START = "Python's own start"
IMPORTS = ("Importing the standard library", "Importing other libraries", "Importing our modules")
_COROUTINE = 0x80  # inspect.CO_COROUTINE

spans = [(START, 0, perf_counter())]


def timed(name, function):
    def plain(*args, **keywords):
        began = perf_counter()
        try:
            return function(*args, **keywords)
        finally:
            spans.append((name, began, perf_counter()))

    async def awaited(*args, **keywords):
        began = perf_counter()
        try:
            return await function(*args, **keywords)
        finally:
            spans.append((name, began, perf_counter()))

    return awaited if function.__code__.co_flags & _COROUTINE else plain


def load(loader, module, execute=SourceFileLoader.exec_module):
    package, _, inner = module.__name__.partition(".")
    kind = 0 if package in sys.stdlib_module_names else 2 if package == "acp_server" else 1
    timed(IMPORTS[kind], execute)(loader, module)
    for name, places in PARTS.items() if package == "acp_server" else ():
        for function in (p.split()[1] for p in places if p.startswith(f"{inner} ")):
            kind, _, attribute = function.rpartition(".")
            owner = getattr(module, kind) if kind else module
            setattr(owner, attribute, timed(name, getattr(owner, attribute)))


def save(log):
    with open(log, "wb") as file:
        marshal.dump(spans, file)


if __name__ == "__main__":
    atexit.register(save, sys.argv.pop(1))
    SourceFileLoader.exec_module = load
    from acp_server.cli import main

    main()
