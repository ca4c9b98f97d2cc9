"""`acp-agent sessions`: lists or deletes stored sessions."""

import argparse
import json
from datetime import datetime

from acp_server.cli.options import add_output_flag, workspace_from
from acp_server.config import paths
from acp_server.core.text import inert
from acp_server.journal.store import SessionSummary, Store


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example:\n  acp-agent sessions --all"
    parser.add_argument("--all", action="store_true", help="list the sessions of every workspace")
    parser.add_argument("--delete", metavar="ID", help="delete a session permanently")
    add_output_flag(parser)


def main(args: argparse.Namespace) -> int:
    store = Store(paths.sessions_dir())
    if args.delete:
        store.delete(args.delete)
        return 0
    found = [s for s in store.summaries(None if args.all else workspace_from(args)) if s.title]
    if args.output == "json":
        print(json.dumps([_row(summary) for summary in found]))
    elif args.output == "jsonl":
        for summary in found:
            print(json.dumps(_row(summary)))
    else:
        nothing = "No sessions." if args.all else "No sessions in this workspace. Try --all."
        print("\n".join(_line(summary, args.all) for summary in found) or nothing)
    return 0


def _row(s: SessionSummary) -> dict[str, object]:
    names = {"session_id": s.id, "cwd": s.cwd, "title": s.title}
    return {**names, "updated": s.updated, "outcome": s.outcome}


def _line(summary: SessionSummary, with_folder: bool) -> str:
    when = datetime.fromisoformat(summary.updated).astimezone()
    line = f"{summary.id}  {when:%Y-%m-%d %H:%M}  {summary.outcome or '':14}  {summary.title}"
    return inert(f"{line}  ({summary.cwd})" if with_folder else line)
