"""The code behind every tool in Python and in the MCP server, with the faults that strike it."""

import os
import signal
import threading
import time

from world import World, receipt

TIMEOUT = 0.05
"""Seconds after which Leeway gives up on a tool."""


class Refusal(Exception):
    """Nothing was done."""


class GaveUpWaiting(Exception):
    """As an HTTP client's own error, it is no `TimeoutError`."""


class Bank:
    def __init__(self, world, die=None):
        self.world = World(world)
        self.die = die or (lambda: os.kill(os.getpid(), signal.SIGKILL))
        self.faults = {}
        """By operation, what strikes its tool when that next starts."""

    def perform(self, number, serial):
        """The receipt, and the fault if it is the caller's to bring about."""
        fault = self.faults.pop(number, None)
        if fault in ("killed before", "refusal", "error before", "client timeout"):
            self._strike(fault, number, serial)
        if fault == "timeout":
            self.world.note("fault", number, fault)
            time.sleep(TIMEOUT + 0.01)
        self.world.note("did", number, serial)
        if fault in ("killed after", "error after"):
            self._strike(fault, number, serial)
        return receipt(number, serial), fault

    def arm(self, number, attempt):
        """Prepares the fault of one try."""
        self.faults[number] = attempt["fault"]
        if attempt["fault"] == "killed at random":
            self._later(attempt["delay"], self.kill, number, attempt["fault"])

    def answered(self, number, result, attempt):
        if attempt["fault"] == "killed when answered":
            self.kill(number, attempt["fault"])
        self.world.note("got", number, result)

    def kill(self, number, fault):
        self.world.note("fault", number, fault)
        self.die()

    def wait_until_idle(self):
        """A person can answer truthfully only once no tool or request is still under way."""
        while threads := [it for it in threading.enumerate() if it.daemon and it.is_alive()]:
            threads[0].join()

    def _strike(self, fault, number, serial):
        if fault.startswith("killed"):
            self.kill(number, fault)
        self.world.note("fault", number, fault)
        if fault == "client timeout":
            self._later(0.01, self.world.note, "did", number, serial)
            raise GaveUpWaiting("the read timed out")
        raise Refusal("declined") if fault == "refusal" else RuntimeError("it broke")

    def _later(self, delay, function, *arguments):
        timer = threading.Timer(delay, function, arguments)
        timer.daemon = True
        timer.start()
