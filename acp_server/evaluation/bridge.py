"""A script that connects a sandboxed agent to the model's relay.

`bridge.py PORT SOCKET COMMAND...` runs the command, and meanwhile forwards connections from the
loopback port to the Unix socket. It is the only way out of the agent's private network.
"""

import os
import socket
import sys
import threading
from contextlib import suppress


def pump(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def join(inside: socket.socket, path: str) -> None:
    with inside, socket.socket(socket.AF_UNIX) as outside, suppress(OSError):
        inside.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        outside.connect(path)
        asking = threading.Thread(target=pump, args=(inside, outside), daemon=True)
        asking.start()
        pump(outside, inside)
        asking.join()


def main(port: str, path: str, *command: str) -> None:
    listener = socket.create_server(("127.0.0.1", int(port)))
    if os.fork():  # The child ends with the sandbox.
        try:
            os.execvp(command[0], command)
        except OSError as error:
            sys.exit(f"Cannot start {command[0]}: {error.strerror}.")
    os.closerange(0, 2)
    while True:
        threading.Thread(target=join, args=(listener.accept()[0], path), daemon=True).start()


if __name__ == "__main__":
    main(*sys.argv[1:])
