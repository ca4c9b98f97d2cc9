"""Counts what became of the samples in the runs of an `eval` folder.

    python -m benchmarks.eval.samples OUT

A row of JSON is printed for each run, from the progress lines in its transcript. A sample is wasted
if it was dropped before any test, as a repeat, a copy, a fragment or code that cannot run.
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path

import anyio

from acp_server.core.diffs import gaps
from acp_server.evaluation.projects import project_of
from acp_server.evaluation.tasks import Task, load_tasks

SAMPLE = re.compile(r"^Sample \d+(?: of \d+ \(.*?\))? (.*)", re.MULTILINE)
TESTED = re.compile(r"passed|still failed|broke|hung|failed a test|met \d|fitted")
SUSPECT = re.compile(r"^  (\d+)\. .* \((.+):(\d+)-(\d+)\)$", re.MULTILINE)


def rank_of_defect(task: Task, progress: str) -> int | None:
    """The place in `fix`'s list of the first suspect that holds a line of the real fix."""
    project = anyio.run(project_of, task)
    for rank, path, first, last in SUSPECT.findall(progress):
        if path in project.reference:
            old, new = (tree[path].text.split("\n") for tree in (project.start, project.reference))
            if any(start <= int(last) and end >= int(first) for start, end, *_ in gaps(old, new)):
                return int(rank)
    return None


def main() -> None:
    out, tasks = Path(sys.argv[1]), {task.id: task for task in load_tasks()}
    for row in map(json.loads, (out / "results.jsonl").read_text().splitlines()):
        entries = json.loads((out / "runs" / row["run"] / "transcript.json").read_text())["entries"]
        progress = "\n".join(entry["text"] for entry in entries if entry["kind"] == "tool")
        fates = SAMPLE.findall(progress)
        wasted = Counter(fate for fate in fates if not TESTED.match(fate))
        found = {"task": row["task"], "samples": len(fates), "wasted": wasted}
        if row["tier"] == "fix":
            found["rank"] = rank_of_defect(tasks[row["task"]], progress)
            found["guessed"] = bool(re.search(r"^A small edit .* passed$", progress, re.MULTILINE))
        print(json.dumps(found))


if __name__ == "__main__":
    main()
