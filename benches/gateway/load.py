"""Sends requests over kept-alive connections, and checks that the provider answered each."""

import socket
import time
from collections.abc import Sequence

from provider import END, LENGTH
from servers import Server

HEAD = (
    "POST {} HTTP/1.1\r\nhost: 127.0.0.1\r\nauthorization: Bearer none\r\n"
    "content-type: application/json\r\ncontent-length: {}\r\n\r\n"
)
# Long enough for the gateway to have recorded the last turns, which is part of their cost.
SETTLING_SECONDS = 0.4


class Connection:
    def __init__(self, server: Server) -> None:
        self.server, self.query, self.body = server, "", b""
        self.socket = socket.create_connection(("127.0.0.1", server.port), timeout=60)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def send(self, body: bytes, query: str = "") -> None:
        self.query = query
        self.socket.sendall(HEAD.format(self.server.route + query, len(body)).encode() + body)

    def receive(self) -> None:
        """Reads a whole reply, or the first event of a stream that stays open."""
        reply, last = b"", b"\n\n" if self.query == "?stream" else b"\r\n" + END
        while chunk := self.socket.recv(1 << 16):
            reply += chunk
            head, ended, body = reply.partition(b"\r\n\r\n")
            length = LENGTH.search(head)
            if ended and (len(body) >= int(length[1]) if length else last in body):
                self.body = body
                break
        if b"Scripted." not in reply:
            raise SystemExit(f"{self.server.name} did not pass on the reply: {reply[:500]!r}")


def cpu_ms(connections: Sequence[Connection], bodies: Sequence[bytes], query: str = "") -> float:
    """The server's CPU time per request, with one request open on each connection."""
    server = connections[0].server
    before = server.cpu_seconds()
    for start in range(0, len(bodies), len(connections)):
        batch = list(zip(connections, bodies[start : start + len(connections)], strict=False))
        for connection, body in batch:
            connection.send(body, query)
        for connection, _ in batch:
            connection.receive()
    time.sleep(SETTLING_SECONDS)
    return (server.cpu_seconds() - before) * 1e3 / len(bodies)


def latency_ms(connection: Connection, body: bytes, query: str = "") -> float:
    before = time.perf_counter()
    connection.send(body, query)
    connection.receive()
    return (time.perf_counter() - before) * 1e3
