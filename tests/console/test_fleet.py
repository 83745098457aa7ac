"""Two gateways behind nginx, on one PostgreSQL."""

import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from rig import models
from rig.gateway import wait_for
from stage import bearer, converse, free_ports, new_token, nginx, waiting_agent

CONVERSATIONS = 24


@contextmanager
def balancer(folder, gateways):
    """Runs the fleet's own nginx.conf, with its addresses moved to loopback."""
    ports = free_ports(2)
    config = (Path(__file__).parents[2] / "deploy/nginx.conf").read_text()
    for name, gateway in zip(["gateway-1", "gateway-2"], gateways, strict=True):
        config = config.replace(f"{name}:8000", f"127.0.0.1:{gateway.gateway}")
        config = config.replace(f"{name}:8001", f"127.0.0.1:{gateway.port}")
    for public, port in zip([8000, 8001], ports, strict=True):
        config = config.replace(f"listen {public}", f"listen 127.0.0.1:{port}")
    with nginx(folder, config):
        yield ports


def notes(messages):
    return tuple(
        (place, it["content"]) for place, it in enumerate(messages) if models.NOTE in json.dumps(it)
    )


def test_one_gateway_is_killed_under_load_and_nothing_changes(start, provider, postgres, tmp_path):
    token, config = new_token("on call")
    doomed, survivor = (start(config, provider.url, postgres) for _ in range(2))
    doomed.token = survivor.token = token
    provider.model = models.stubborn
    turns = len(converse(survivor.gateway, "alone"))
    expected = {len(it.messages): notes(it.messages) for it in provider.prompts}
    assert len(expected[max(expected)]) == 2
    agent = waiting_agent(postgres, "lamp")
    [review] = wait_for(lambda: doomed.api("reviews")["reviews"])

    with balancer(tmp_path, [doomed, survivor]) as (port, console_port):
        converse(port, "shared")
        run = "/api/v1/runs/gateway%2Fshared"
        wait_for(lambda: doomed.get(run, **bearer(token)).json.get("run", {}).get("turns") == turns)
        metrics = [it.get("/metrics", **bearer(token)).body for it in [doomed, survivor]]
        assert all(b'responses_total{status="200"}' in it for it in metrics)
        assert len(survivor.events("gateway/shared", "alarm_raised")) == 3

        counter, lock = itertools.count(), threading.Lock()

        def between():
            with lock:
                if next(counter) == CONVERSATIONS * turns * 2 // 3:
                    doomed.kill()

        with ThreadPoolExecutor(8) as pool:
            talks = pool.map(
                lambda n: converse(port, f"r{n}", between=between), range(CONVERSATIONS)
            )
            talks = list(talks)
        assert doomed.process.poll() is not None
        assert {(len(it), it[-1]["leeway"]["stopped"]) for it in talks} == {(turns, True)}
        assert all(notes(it.messages) == expected[len(it.messages)] for it in provider.prompts)

        survivor.port = console_port
        assert survivor.decide(review["id"], {"type": "approve"}, **bearer(token)).status == 200
        assert agent.communicate()[0] == "refunded 9007199254740993 900\n"
        assert survivor.events("lamp", "review_decided")[0]["ruling"]["by"] == "on call"
        wait_for(lambda: len(survivor.api("runs?search=gateway/r")["runs"]) == CONVERSATIONS)
        for number in range(CONVERSATIONS):
            survivor.api(f"runs/gateway%2Fr{number}")
