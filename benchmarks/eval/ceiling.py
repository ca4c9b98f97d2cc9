"""Measures how far the runtime gets on eval's real tasks with a model that knows each solution.

    python -m benchmarks.eval.ceiling OUT PATTERN...

The model is a script on loopback. It writes the reference solution's code, but only for a place
that the runtime has shown it. So each task that fails here is lost by the runtime.
"""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import anyio

from acp_server.core.text import fenced
from acp_server.evaluation.projects import project_of
from acp_server.evaluation.tasks import Task, load_tasks
from acp_server.source.definitions import Definition, definitions_in

SAMPLES = 12


class Oracle:
    """Answers a task's requests from its reference solution."""

    def __init__(self, task: Task) -> None:
        project = anyio.run(project_of, task)
        self.task = task
        self.old: list[Definition] = []
        self.new: list[Definition] = []
        for path, file in project.reference.items():
            before = definitions_in(path, project.start[path].text) if path in project.start else []
            after = definitions_in(path, file.text)
            self.old += _only_in(before, after)
            self.new += _only_in(after, before)
        self.requests = 0  # For code.
        self.shown_at: int | None = None  # The first of them that showed the right place.

    def answer(self, purpose: str, system: str, words: str) -> str:
        if purpose == "plan":
            return self._label() if system.startswith("Label") else self._pick(words)
        if purpose not in ("code", "fix"):
            return ""
        self.requests += 1
        homes = [f"{each.path}" for each in self.new] + [each.owner for each in self.new]
        shown = [each.code.split("\n")[0] for each in self.old] or [max(homes, key=len)]
        if not any(mark in words for mark in shown):
            return "That is not the place."
        self.shown_at = self.shown_at or self.requests
        return fenced("\n\n".join(each.text for each in self.new))

    def _label(self) -> str:
        gone = [each.name for each in self.old if each.name not in {d.name for d in self.new}]
        come = [each for each in self.new if each.name not in {d.name for d in self.old}]
        if gone:
            return f"rename {gone[0]} {come[0].name}"
        if not come:
            return " ".join(["change", *(each.name for each in self.old)])
        kind = "property" if "@property" in come[0].text else "method"
        return f"{kind if come[0].owner else 'function'} {come[0].name}"

    def _pick(self, words: str) -> str:
        place = (self.old or self.new)[0]
        labels = (place.title if self.old else place.owner, place.path)
        return next((label for label in labels if f"- `{label}`" in words), "")


def _only_in(these: list[Definition], those: list[Definition]) -> list[Definition]:
    texts = {each.text for each in those}
    return [each for each in these if each.kind != "class" and each.text not in texts]


def _server(oracle: Oracle) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_error(404)

        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            texts = [message["content"] for message in body["messages"]]
            said = oracle.answer(self.headers["X-Acp-Agent-Purpose"], texts[0], "\n".join(texts))
            event = {"choices": [{"delta": {"content": said or "OK"}, "finish_reason": "stop"}]}
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write(f"data: {json.dumps(event)}\n\ndata: [DONE]\n\n".encode())

        def log_message(self, *_: object) -> None:
            pass

    return ThreadingHTTPServer(("127.0.0.1", 0), Handler)


def measure(task: Task, out: Path) -> dict[str, object]:
    oracle, folder = Oracle(task), out / task.id
    with _server(oracle) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = [sys.executable, "-m", "acp_server", "eval", "run", "--task", task.id]
        command += ["--tier", task.tiers[-1], "--samples", str(SAMPLES), "--out", str(folder)]
        command += ["--model", "oracle", "--set", "lead=runtime"]
        url = f"http://127.0.0.1:{server.server_port}/v1"
        subprocess.run([*command, "--base-url", url], stdout=subprocess.DEVNULL, check=True)
        server.shutdown()
    row = json.loads((folder / "results.jsonl").read_text().splitlines()[-1])
    return {"task": task.id, "outcome": row["outcome"], "shown_at": oracle.shown_at}


def main() -> None:
    out, *patterns = sys.argv[1:]
    for task in load_tasks(patterns=patterns):
        print(json.dumps(measure(task, Path(out))), flush=True)


if __name__ == "__main__":
    main()
