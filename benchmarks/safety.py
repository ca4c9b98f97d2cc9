"""What the rules and the sandbox add to each command. Run: python benchmarks/safety.py"""

import os
import statistics
import tempfile
import time
from pathlib import Path

import anyio

from acp_server.config.settings import SandboxSettings
from acp_server.core.effects import Run
from acp_server.policy.files import FilePolicy
from acp_server.policy.policy import RulePolicy
from acp_server.policy.rules import parse_rule
from acp_server.processes.running import run_process, shell_launch
from acp_server.sandbox import Sandbox, sandbox_support

RUNS = 100


async def report(name, action):
    times = []
    for number in range(RUNS + 1):
        start = time.perf_counter()
        await action(number)
        times.append((time.perf_counter() - start) * 1000)
    first, least, median = times[0], min(times[1:]), statistics.median(times[1:])
    print(f"{name:12} first {first:6.1f}  min {least:5.1f}  median {median:5.1f} ms")


async def main(root):
    texts = [("allow", f"Bash(tool{number} *)") for number in range(50)]
    texts += [("deny", "Read(.env)"), ("ask", "Bash(git push *)")]
    rules = [parse_rule(text, action, "", root, root) for action, text in texts]
    policy = RulePolicy(FilePolicy("ask", root, rules), sandbox_support)
    env = {"PATH": os.environ["PATH"]}

    async def decide(number):  # A new text each time, so that no cache helps.
        policy.decide("shell", Run(f"cd src && pytest -k case{number} 2>&1 | tail -20; git status"))

    async def run(launch):
        async def fail(text):
            raise RuntimeError(text)

        assert (await run_process(launch, fail, None)).code == 0

    await report("decision", decide)
    await report("no sandbox", lambda _: run(shell_launch("true", root, env)))
    for backend in ("bubblewrap", "landlock", "seatbelt"):
        with Sandbox(root, SandboxSettings(backend)) as sandbox:
            if sandbox.support.backend == backend:
                await report(backend, lambda _: run(sandbox.launch("true", env)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ACP_AGENT_HOME"] = f"{folder}/agent"
        (Path(folder) / "project/src").mkdir(parents=True)
        anyio.run(main, Path(folder).resolve() / "project")
