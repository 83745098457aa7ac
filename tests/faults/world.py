"""What really happened, in a file that Leeway knows nothing of.

An operation is something that must happen once, however it is spelled. Its number names it.
"""

import os
from collections import Counter


class World:
    def __init__(self, path):
        self.path = path

    def note(self, verb, number, detail):
        """`did` or `undid` with a serial, `got` with a result, `fault` with its kind, or `notified`."""
        file = os.open(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        os.write(file, f"{verb} {number} {detail}\n".encode())
        os.close(file)

    def notes(self, *verbs):
        if not os.path.exists(self.path):
            return []
        with open(self.path) as file:
            lines = [line.rstrip("\n").split(" ", 2) for line in file]
        return [(verb, int(number), detail) for verb, number, detail in lines if verb in verbs]

    def standing(self):
        """By operation, the serial of each time that it happened and was not undone."""
        standing = {}
        for verb, number, serial in self.notes("did", "undid"):
            serials = standing.setdefault(number, [])
            if verb == "undid":
                serials[:] = [it for it in serials if it != serial]
            # Only the service behind the idempotent tool drops a request that it has seen.
            elif not (serial.startswith("put") and serial in serials):
                serials.append(serial)
        return standing

    def look_up(self, number):
        serials = self.standing().get(number)
        return receipt(number, serials[0]) if serials else None

    def was_notified(self, number):
        return any(it == number for _, it, _ in self.notes("notified"))

    def faults(self):
        return Counter(kind for _, _, kind in self.notes("fault"))


def receipt(number, serial):
    return f"receipt for {number} under {serial}"
