"""A scripted model: a real HTTP server on loopback that plays steps and records requests."""

import json
import select
import threading
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass, field, replace
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import ModuleType

from tests.rig import chat
from tests.rig.steps import Failure, Gate, Raw, Reply, fails
from tests.rig.support import eventually


@dataclass
class Request:
    """One HTTP request, as it arrived."""

    number: int
    path: str
    headers: Message  # Looked up in any case.
    data: bytes
    client_port: int  # Equal ports mean a kept connection.
    wire: ModuleType
    query: str = ""
    arrived: float = field(default_factory=time.perf_counter)
    abandoned: bool = False  # The client hung up before the reply's end.

    @property
    def body(self):
        return json.loads(self.data)

    @property
    def purpose(self):
        return self.headers.get("X-Acp-Agent-Purpose", "step")

    @property
    def messages(self):
        """(role, text) pairs."""
        return self.wire.messages(self.body)

    @property
    def tools(self):
        """The names of the tools on offer."""
        return self.wire.tools(self.body)

    def texts(self, role):
        return [text for author, text in self.messages if author == role]

    @property
    def system(self):
        return "\n".join(self.texts("system"))

    @property
    def tool_results(self):
        return self.texts("tool")

    @property
    def text(self):
        """Everything that the model was told, for `in` and `not in`."""
        return "\n".join(text for _, text in self.messages)


class ScriptedModel:
    """Use it in a `with` block, which fails at its end if a request went beyond the script.

    A script is a list of steps, each played once, or a single step, played every time.
    Keywords give scripts for other purposes than the loop's: `summary=[says("So far...")]`.
    Requests are sorted by their `X-Acp-Agent-Purpose` header, so a summary uses up no step.
    """

    def __init__(self, steps=(), *, wire=chat, window=128_000, port=0, **purposes):
        self.wire, self.window = wire, window
        self.names = ["scripted", "scripted-large"]
        self.routes = {}  # Path -> JSON or a step; these come before the wire's own.
        self.log = []  # Every HTTP request, discovery included.
        self.problems = []
        self._scripts = {}
        self._lock = threading.Lock()
        self.closed = threading.Event()
        self.script(steps, **purposes)
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.model = self
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.origin}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, failure, *_):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()
        if not failure:
            self.check()

    def script(self, steps=(), **purposes):
        """Add steps after those not yet played."""
        with self._lock:
            for purpose, script in {"step": steps, **purposes}.items():
                if not isinstance(script, list | tuple):
                    self._scripts[purpose] = script
                elif script:
                    left = self._scripts.get(purpose)
                    self._scripts[purpose] = [*(left if isinstance(left, list) else []), *script]

    def check(self):
        problems, self.problems = self.problems, []
        assert not problems, "\n".join(problems)

    def requests_for(self, purpose):
        return [r for r in self.log if r.path == self.wire.PATH and r.purpose == purpose]

    @property
    def requests(self):
        """The loop's requests."""
        return self.requests_for("step")

    @property
    def unplayed(self):
        return self._scripts.get("step", [])

    @property
    def last_request(self):
        return self.requests[-1]

    @property
    def tool_results(self):
        return self.last_request.tool_results

    @property
    def last_tool_result(self):
        return self.tool_results[-1]

    async def asked(self, times=1):
        """Wait until the loop has made this many requests."""
        await eventually(lambda: len(self.requests) >= times)

    def answer(self, target, headers, data, client_port):
        path, _, query = target.partition("?")
        with self._lock:
            request = Request(len(self.log), path, headers, data, client_port, self.wire, query)
            self.log.append(request)
        try:
            step = self._choose(request)
            while callable(step):
                step = step(request)
            assert isinstance(step, Reply | Raw | Failure | dict | list), f"Not a step: {step!r}"
        except Exception:
            step = self._refuse(f"A step raised:\n{traceback.format_exc()}")
        return request, _completed(step, request) if isinstance(step, Reply) else step

    def _choose(self, request):
        routes = {**self.wire.routes(self), **self.routes}
        if request.path != self.wire.PATH:
            return routes.get(request.path, fails(404, "Not found"))
        if objection := self.wire.objection(request.body):
            return self._refuse(f"A real server would refuse this request: {objection}.")
        with self._lock:
            if script := self._scripts.get(request.purpose):
                return script.pop(0) if isinstance(script, list) else script
        number = len(self.requests_for(request.purpose))
        role, text = request.messages[-1]
        return self._refuse(
            f"Request {number} for {request.purpose!r} is beyond the model's script. "
            f"Its last message, from {role}:\n{text[-1500:]}"
        )

    def _refuse(self, problem):
        self.problems.append(problem)
        return fails(400, "The test's script has no answer to this.")


def _completed(reply, request):
    """Give the reply the ids and the counts that a server would."""
    calls = tuple(
        replace(call, id=f"call_{request.number}_{index}") if call.id is None else call
        for index, call in enumerate(reply.calls)
    )
    written = reply.text + reply.reasoning + "".join(call.arguments for call in calls)
    usage = reply.usage or (len(request.data) // 4, len(written) // 4 + 1)
    return replace(reply, calls=calls, usage=usage)


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass

    def do_POST(self):
        data = self.rfile.read(length := int(self.headers.get("Content-Length", 0)))
        if len(data) < length:  # Cancelled or killed while it was sending.
            raise ConnectionAbortedError
        request, step = self.server.model.answer(
            self.path, self.headers, data, self.client_address[1]
        )
        try:
            if isinstance(step, Reply | Raw):
                self._stream(step, request)
            else:
                self._send(step if isinstance(step, Failure) else Failure(200, step), request.wire)
        except ConnectionError:
            request.abandoned = True
            raise

    do_GET = do_POST

    def _send(self, step, wire):
        body = wire.error(step.status, step.body) if isinstance(step.body, str) else step.body
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self._head(step.status, {"Content-Length": len(data), **step.headers})
        self.wfile.write(data)

    def _head(self, status, headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _stream(self, step, request):
        wire, kind = request.wire, getattr(step, "content_type", None)
        if isinstance(step, Raw):
            opening, closing = [], []
            content = [wire.frame(c) if isinstance(c, dict) else c for c in step.chunks]
        else:
            parts = wire.opening, wire.content, wire.closing
            opening, content, closing = (list(part(step, request)) for part in parts)
        self._head(200, {"Content-Type": kind or wire.CONTENT_TYPE, "Transfer-Encoding": "chunked"})
        self._write(opening + content)
        while step.ending == "repeat" and not self.server.model.closed.is_set():
            self._write(content)
        if isinstance(step.ending, Gate):
            self._wait_at(step.ending)
        if step.ending == "drop":
            self.close_connection = True
        else:
            self._write(closing)
            self.wfile.write(b"0\r\n\r\n")

    def _write(self, chunks):
        for chunk in filter(None, chunks):
            data = chunk.encode() if isinstance(chunk, str) else chunk
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _wait_at(self, gate):
        gate.arrived.set()
        while not gate.opened.wait(0.02):
            hung_up = select.select([self.connection], [], [], 0)[0]
            if hung_up or self.server.model.closed.is_set():
                raise ConnectionAbortedError
