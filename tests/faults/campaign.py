"""Strikes agents in every host with seeded faults, and checks the promises after each attempt.

tests/faults/suite --faults 100000 [--seed N] [--host NAME]
"""

import argparse
import json
import os
import random
import select
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import leeway
import mcp_server
import orders
from world import World, receipt

HERE = Path(__file__).parent
ROOT = HERE.parent.parent

STRUCK_ATTEMPTS = 3
NEW_OPERATIONS = 7
"""How many more the agent finds to do with each of those attempts."""

MOST_ATTEMPTS = 40
PATIENCE_SECS = 120


@dataclass(frozen=True)
class Host:
    command: list
    tools: list
    faults: list


def _python(style, *faults):
    faults = [*orders.IN_ANY_HOST, "nested refusal", *faults]
    return Host([sys.executable, HERE / "agent.py", style], orders.TOOLS, faults)


HOSTS = {
    "python-sync": _python("sync", *["interrupt"] * 3),
    "python-threads": _python("threads"),
    "python-async": _python("async", *["cancellation"] * 3),
    "node": Host(
        ["node", ROOT / "target/faults/bindings/node/agent.mjs"],
        orders.TOOLS,
        [*orders.IN_ANY_HOST, "nested refusal", *["cancellation"] * 3],
    ),
    "mcp": Host(
        [sys.executable, HERE / "mcp_agent.py"],
        mcp_server.TOOLS,
        [*orders.IN_ANY_HOST, *["cancellation"] * 3],
    ),
}


class Campaign:
    def __init__(self, host, folder, seed, *, has_amnesia=False):
        self.faults, self.tally = Counter(), Counter()
        self._host, self._folder, self._random = HOSTS[host], folder, random.Random(seed)
        self._store = f"sqlite:///{folder}/store.db"
        self._has_amnesia, self._agent = has_amnesia, None
        self._supervisor = leeway.Supervisor(self._store)

    def strike(self, faults):
        try:
            while self.faults.total() < faults:
                self._see_a_run_through()
        finally:
            if self._agent:
                self._agent.kill()
                self._agent.communicate()
                self._agent = None
        return self

    def _see_a_run_through(self):
        self.tally["runs"] += 1
        run = f"run-{self.tally['runs']}"
        world = World(self._folder / run)
        world.path.touch()
        for attempt in range(MOST_ATTEMPTS):
            operations = NEW_OPERATIONS * min(attempt + 1, STRUCK_ATTEMPTS)
            is_done = self._attempt(run, world, operations, attempt < STRUCK_ATTEMPTS)
            for number, serials in world.standing().items():
                assert len(serials) <= 1, f"{run}: operation {number} happened more than once"
            if self._has_amnesia:
                continue
            reviews = self._check_nothing_is_hidden(run, world, is_closed=is_done is not None)
            if attempt >= STRUCK_ATTEMPTS and is_done and not reviews:
                self.faults += world.faults()
                self.tally["effects"] += operations
                return _check_results(run, world, operations)
            # A person is not always there before the next restart.
            if attempt >= STRUCK_ATTEMPTS or self._random.random() < 0.75:
                self._answer(run, reviews, world)
        raise AssertionError(f"{run} never finished")

    def _attempt(self, run, world, operations, is_struck):
        """Whether the agent got every result, or nothing if it was killed."""
        chance = self._random
        is_killed = is_struck and chance.random() < 0.15
        steps = orders.steps(
            chance, self._host, operations, is_struck=is_struck, is_killed=is_killed
        )
        has_timeouts = chance.random() < 0.6
        for attempt in (it for step in steps for it in step["tries"]):
            if attempt["fault"] == "timeout" and not has_timeouts:
                attempt["fault"] = None
        given = {
            "store": "memory:" if self._has_amnesia else self._store,
            "run": run,
            "world": str(world.path),
            "retries": chance.random() < 0.5,
            "has_timeouts": has_timeouts,
            "steps": steps,
        }
        if self._agent is None:
            environment = {"LEEWAY": str(ROOT / "target/debug/leeway"), **os.environ}
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self._agent = subprocess.Popen(self._host.command, env=environment, bufsize=0, **pipes)
        self._agent.stdin.write(json.dumps(given).encode() + b"\n")
        assert select.select([self._agent.stdout], [], [], PATIENCE_SECS)[0], (
            f"{run}: the agent hangs"
        )
        if answer := self._agent.stdout.readline():
            return json.loads(answer)
        agent, self._agent = self._agent, None
        agent.communicate()
        assert agent.returncode == -9, f"{run}: the agent broke, with status {agent.returncode}"
        return None

    def _effects(self, run):
        try:
            effects = self._supervisor.effects(run)
        except leeway.LeewayError as error:
            assert error.code == "run_not_found"
            return []
        void = ("not_applied", "failed", "compensated")
        return [it for it in effects if it.state not in void and it.tool != "notify"]

    def _check_nothing_is_hidden(self, run, world, *, is_closed):
        """The journal knows of all that stands, and once the run is closed each doubt has a review."""
        effects = self._effects(run)
        known = {_number(effect.arguments) for effect in effects}
        for number, serials in world.standing().items():
            assert number in known or not serials, f"{run}: the journal denies operation {number}"
        reviews = self._supervisor.reviews(run) if effects else []
        asked = {review.details.get("effect") for review in reviews}
        for effect in effects if is_closed else ():
            assert effect.state == "done" or effect.id in asked, (
                f"{run}: nobody is asked of {effect}"
            )
        return reviews

    def _answer(self, run, reviews, world):
        """As a person who looks at the world, and answers truthfully."""
        resolve, standing, effects = self._supervisor.resolve, world.standing(), None
        # Whether an effect happened decides whether a call can be the same as it.
        for review in sorted(reviews, key=lambda it: it.kind != "unknown_outcome"):
            self.tally["reviews"] += 1
            number = _number(review.arguments)
            if review.kind != "unknown_outcome":
                effects = effects or {_number(it.arguments): it.id for it in self._effects(run)}
                if number in effects:
                    resolve(review, "same", effect=effects[number])
                else:
                    resolve(review, "new")
            elif review.tool == "notify":
                was_sent = not review.arguments["fails"] and world.was_notified(number)
                resolve(review, "happened" if was_sent else "did_not_happen")
            elif standing.get(number):
                resolve(review, "happened", result=receipt(number, standing[number][0]))
            else:
                resolve(review, "did_not_happen")


def _number(arguments):
    return int(arguments["number"])


def _check_results(run, world, operations):
    """Each operation happened, and every result that any attempt got is that one time's receipt."""
    standing = world.standing()
    for number in range(operations):
        assert standing.get(number), f"{run}: operation {number} never happened"
    for _, number, result in world.notes("got"):
        assert result == receipt(number, standing[number][0]), f"{run}: {number} got {result}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, required=True, help="shared among the hosts")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--host", action="append", choices=HOSTS)
    options = parser.parse_args()
    hosts = options.host or list(HOSTS)
    for host in hosts:
        # It is kept if a promise is broken.
        folder = Path(tempfile.mkdtemp(prefix="leeway-faults-"))
        print(f"{host} in {folder}", flush=True)
        campaign = Campaign(host, folder, options.seed).strike(options.faults / len(hosts))
        print(
            json.dumps({"faults": campaign.faults.total(), **campaign.tally, **campaign.faults}),
            flush=True,
        )
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
