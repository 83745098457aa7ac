"""Passes connections from one socket to another, as out of a network namespace."""

import socket
import threading
from contextlib import suppress


def relay(server, family, address):
    """Goes on until `server` is shut down, or the process ends."""

    def pump(source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def accept():
        with suppress(OSError):
            while True:
                near, far = server.accept()[0], socket.socket(family)
                far.connect(address)
                for pair in [(near, far), (far, near)]:
                    threading.Thread(target=pump, args=pair, daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
