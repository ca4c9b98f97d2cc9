"""`acp-agent --stdio`: serves an editor over ACP."""

import argparse

import anyio

from acp_server.acp.server import serve
from acp_server.acp.stdio import claim_stdio
from acp_server.cli.options import flags_from
from acp_server.processes import login


def main(args: argparse.Namespace) -> int:
    login.start_asking()
    anyio.run(serve, *claim_stdio(), flags_from(args))
    return 0
