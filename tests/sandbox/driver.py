"""Runs commands as a given user, inside the sandbox or, as a control, outside it.

Each line of input is a JSON request; each line of output is `[exit code, output]`.
"""

import json
import os
import sys
from pathlib import Path

import anyio

from acp_server.config.settings import SandboxSettings
from acp_server.processes.running import command_environment, run_process, shell_launch
from acp_server.sandbox import Sandbox


async def serve(backend):
    with Sandbox(Path.cwd(), SandboxSettings(backend)) as sandbox:
        print(json.dumps([sandbox.support.backend, sandbox.support.describe()]), flush=True)
        for line in sys.stdin:
            print(json.dumps(await run(sandbox, backend, **json.loads(line))), flush=True)


async def run(sandbox, backend, command, inside, settings, read_only=False):
    if command == "share loopback":
        sandbox.listen(0)
        return 0, ""
    sandbox.settings = SandboxSettings(backend, **settings)
    env, output = command_environment(["ACP_AGENT_API_KEY"]), []

    async def collect(text):
        output.append(text)

    launch = shell_launch(command, sandbox.root, env)
    if inside:
        launch = sandbox.launch(command, env, read_only=read_only)
    return (await run_process(launch, collect, 150)).code, "".join(output)


if __name__ == "__main__":
    os.umask(0o022)
    anyio.run(serve, sys.argv[1])
