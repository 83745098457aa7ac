"""The example's processes, with all that lies outside them: a bank, a model and a process manager."""

import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import psycopg
from leeway import Supervisor
from rig.models import Turn
from rig.provider import Provider, Reply

EXAMPLE = Path(__file__).parents[2] / "examples/refunds"
WORKERS = ("first", "second", "third")
PATIENCE = 180


class World:
    """The bank pays whatever it is asked, however often. It alone says what was refunded."""

    def __init__(self, config, stack):
        self.refunds = []
        self.kills = []
        self.race = None
        self._strikes = set()
        self._lock = threading.Lock()
        self._workers = {}
        self.is_open = True

        self.provider = stack.enter_context(Provider())
        self.provider.model, self.provider.answer = self._model, self._answer
        self.database = new_database()
        self._env = os.environ | {"DATABASE_URL": self.database, "LEEWAY_CONFIG": str(config)}
        subprocess.run([sys.executable, "jobs.py"], cwd=EXAMPLE, env=self._env, check=True)
        self.supervisor = Supervisor(self.database, config=config)

        stack.callback(self._end_processes)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            url, fd = f"http://127.0.0.1:{listener.getsockname()[1]}", listener.fileno()
            arguments = ["-m", "uvicorn", "api:app", f"--fd={fd}", "--log-level=warning"]
            self._api = self._start(arguments, pass_fds=[fd])
        self.api = stack.enter_context(httpx.Client(base_url=url, timeout=PATIENCE))

    def say(self, customer, chat, text):
        headers = {"x-customer": customer}
        self.api.post(f"/chats/{chat}", json={"text": text}, headers=headers).raise_for_status()

    def replies(self, customer, chat):
        return self.api.get(f"/chats/{chat}", headers={"x-customer": customer}).json()

    def paid(self, order):
        return [it["amount"] for it in self.refunds if plain(it["order"]) == plain(order)]

    def kill_at(self, moment, order):
        """The worker that next gets to `moment` with `order` is killed there."""
        self._strikes.add((moment, plain(order)))

    def close_for_the_night(self):
        self.is_open = False
        for name in WORKERS:
            self._kill(name)

    def until(self, condition):
        """Meanwhile it starts each worker that is not running."""
        deadline = time.monotonic() + PATIENCE
        while not (found := condition()):
            assert time.monotonic() < deadline, "the example is stuck"
            self._start_workers()
            time.sleep(0.1)
        return found

    def settle(self):
        with psycopg.connect(self.database, autocommit=True) as db:
            self.until(lambda: not db.execute("SELECT 1 FROM jobs").fetchone())

    def _start_workers(self):
        for name in WORKERS if self.is_open else ():
            worker = self._workers.get(name)
            if worker is None or worker.poll() is not None:
                assert worker is None or worker.returncode == -9, "a worker died by itself"
                # Each has addresses of its own, so that a request shows whom to kill.
                base = f"{self.provider.url}/{name}"
                env = {"BANK_URL": base, "OPENAI_BASE_URL": base, "OPENAI_API_KEY": "scripted"}
                self._workers[name] = self._start(["worker.py"], env)

    def _start(self, arguments, env=None, **options):
        env = self._env | (env or {})
        return subprocess.Popen([sys.executable, *arguments], cwd=EXAMPLE, env=env, **options)

    def _kill(self, name):
        self._workers[name].kill()
        self._workers[name].wait()

    def _end_processes(self):
        for process in [*self._workers.values(), self._api]:
            process.kill()
            process.wait()

    def _strikes_at(self, moment, order, worker):
        with self._lock:
            is_due = (moment, plain(order)) in self._strikes
            self._strikes.discard((moment, plain(order)))
        if is_due:
            self._kill(worker)
            self.kills.append(moment)
        return is_due

    def _answer(self, request):
        _, worker, route, *reference = request.path.split("/")
        if route == "refunds" and request.method == "GET":
            found = [it["receipt"] for it in self.refunds if [it["reference"]] == reference]
            return Reply(found[0].encode()) if found else Reply(status=404)
        if route == "refunds":
            return self._refund(request.json, worker)
        messages = request.json["messages"]
        if messages[-1]["role"] == "tool":
            [*_, call] = (call for it in messages for call in it.get("tool_calls") or ())
            self._strikes_at("reply", json.loads(call["function"]["arguments"])["order"], worker)
        return self.provider.play_model(request)

    def _refund(self, refund, worker):
        if self._strikes_at("before the bank", refund["order"], worker):
            return Reply(status=500)
        receipt = f"receipt-{uuid.uuid4().hex[:8]}"
        self.refunds.append({**refund, "receipt": receipt})
        self._strikes_at("after the bank", refund["order"], worker)
        return Reply(receipt.encode())

    def _model(self, prompt):
        """It does as the customer says, and repeats what its tool says."""
        last = prompt.messages[-1]
        if last["role"] == "tool":
            return Turn(last["content"])
        asked = re.fullmatch(r"Refund (\d+) for (\S+)", last["content"])
        if not asked:
            return Turn("I am waiting too.")
        if self.race:
            self.race.wait(PATIENCE)
        return Turn(calls=[("refund", {"order": asked[2], "amount": int(asked[1])})])


@contextmanager
def running(config):
    with ExitStack() as stack:
        world = World(config, stack)
        yield world
        assert world.provider.rejections == [], "every transcript must be valid"


def plain(order):
    return re.sub(r"\W", "", order).lower()


def new_database():
    server, name = os.environ["LEEWAY_TEST_POSTGRES"], f"refunds_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as db:
        db.execute(f"CREATE DATABASE {name}")
    return f"{server.rpartition('/')[0]}/{name}?sslmode=disable"
