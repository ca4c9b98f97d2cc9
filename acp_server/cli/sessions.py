"""`acp-agent sessions`: lists or deletes stored sessions."""

import argparse
import json
import re
import sys
from datetime import UTC, datetime, timedelta

from acp_server.cli.options import add_output_flag, workspace_from
from acp_server.config import paths
from acp_server.core.errors import AgentError, UsageError
from acp_server.core.text import count, inert
from acp_server.journal.store import SessionSummary, Store


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example:\n  acp-agent sessions --all\n  acp-agent sessions --all --prune 90"
    parser.add_argument("--all", action="store_true", help="take the sessions of every workspace")
    deleting = parser.add_mutually_exclusive_group()
    deleting.add_argument("--delete", metavar="ID", help="delete a session permanently")
    deleting.add_argument(
        "--prune",
        metavar="DAYS",
        type=_days,
        help="permanently delete the sessions that were last used more than DAYS ago",
    )
    parser.add_argument("--dry-run", action="store_true", help="with --prune: only list them")
    add_output_flag(parser)


def main(args: argparse.Namespace) -> int:
    store = Store(paths.sessions_dir())
    if args.dry_run and args.prune is None:
        raise UsageError("--dry-run goes with --prune.")
    if args.delete:
        store.delete(args.delete)
        return 0
    found = list(store.summaries(None if args.all else workspace_from(args)))
    if args.prune is None:
        found = [summary for summary in found if summary.title]
    else:
        found = [s for s in found if _age(s) > args.prune and (args.dry_run or _deleted(store, s))]
    if args.output == "json":
        print(json.dumps([_row(summary) for summary in found]))
    elif args.output == "jsonl":
        for summary in found:
            print(json.dumps(_row(summary)))
    elif args.prune is not None:
        verb = "Would delete" if args.dry_run else "Deleted"
        total = f"{verb} {count(len(found), 'session')}{'' if args.all else ' of this workspace'}."
        print(*(_line(summary, args.all) for summary in found), total, sep="\n")
    else:
        nothing = "No sessions." if args.all else "No sessions in this workspace. Try --all."
        print("\n".join(_line(summary, args.all) for summary in found) or nothing)
    return 0


def _days(text: str) -> float:
    if not re.fullmatch(r"\d+(\.\d+)?d?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of days, such as 90")
    return float(text.removesuffix("d"))


def _age(summary: SessionSummary) -> float:
    return (datetime.now(UTC) - datetime.fromisoformat(summary.updated)) / timedelta(days=1)


def _deleted(store: Store, summary: SessionSummary) -> bool:
    try:
        store.delete(summary.id)
    except (AgentError, OSError) as error:  # Such as one that is open.
        print(inert(f"Kept {summary.id}: {error}"), file=sys.stderr)
        return False
    return True


def _row(s: SessionSummary) -> dict[str, object]:
    names = {"session_id": s.id, "cwd": s.cwd, "title": s.title}
    return {**names, "updated": s.updated, "outcome": s.outcome}


def _line(summary: SessionSummary, with_folder: bool) -> str:
    when = datetime.fromisoformat(summary.updated).astimezone()
    line = f"{summary.id}  {when:%Y-%m-%d %H:%M}  {summary.outcome or '':14}  {summary.title}"
    return inert(f"{line}  ({summary.cwd})" if with_folder else line)
