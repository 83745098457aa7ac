"""examples/restate, in a real Restate that also keeps its ledgers."""

import json
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import ProxyHandler, Request, build_opener

import leeway
import pytest
from servers import PATIENCE, ROOT, alone, eventually


class Outside(BaseHTTPRequestHandler):
    """The bank and the mail. Each does what is next in its list of mishaps, if there is one."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        shop = self.server.shop
        shop.seen[self.path].append(body)
        mishap = shop.mishaps[self.path].pop(0) if shop.mishaps[self.path] else None
        if mishap == "kill":
            shop.restart()
            return
        self.send_response(mishap or 200)
        self.end_headers()
        self.wfile.write(json.dumps({"receipt": f"R{len(shop.seen['/bank'])}"}).encode())


class Shop:
    def __init__(self, restate, outside, home):
        self.store, self.ingress = restate.new_store(), restate.url.replace("restate:", "http:")
        self.seen, self.mishaps = {"/bank": [], "/mail": []}, {"/bank": [], "/mail": []}
        urls = {f"{it.upper()}_URL": f"{outside}/{it}" for it in ("bank", "mail")}
        self.environment = alone(home, LEEWAY_STORE=self.store, PYTHONDONTWRITEBYTECODE=1, **urls)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.start()
        restate.obey(f"register http://127.0.0.1:{self.listener.getsockname()[1]}")

    def start(self):
        number = self.listener.fileno()
        command = [sys.executable, "-m", "hypercorn", "--workers=0", f"--bind=fd://{number}"]
        self.process = subprocess.Popen(
            [*command, "refunds:app"],
            cwd=ROOT / "examples/restate",
            env=self.environment,
            pass_fds=[number],
        )

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.kill()
        self.start()

    def refund(self, order):
        headers = {"content-type": "application/json"}
        request = Request(f"{self.ingress}/Refunds/refund", json.dumps(order).encode(), headers)
        with build_opener(ProxyHandler({})).open(request, timeout=PATIENCE) as reply:
            return json.load(reply)


@pytest.fixture
def shop(server, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Outside) as outside:
        threading.Thread(target=outside.serve_forever, daemon=True).start()
        outside.shop = Shop(server("restate"), f"http://127.0.0.1:{outside.server_port}", tmp_path)
        yield outside.shop
        outside.shop.kill()
        outside.shop.listener.close()
        outside.shutdown()


def test_a_step_that_fails_or_dies_after_the_payment_is_run_again_and_pays_once(shop):
    shop.mishaps["/mail"] += [503, "kill"]
    assert shop.refund("o-1") == "R1"
    assert shop.seen == {"/bank": ['{"order": "o-1"}'], "/mail": ["R1"] * 3}
    assert shop.refund("o-1") == "R1"
    assert len(shop.seen["/bank"]) == 1


def test_a_step_that_dies_during_the_payment_waits_for_a_person(shop):
    shop.mishaps["/bank"].append("kill")
    supervisor = leeway.Supervisor(shop.store)
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(shop.refund, "o-1")
        [review] = eventually(supervisor.reviews)
        supervisor.resolve(review, "happened", result="found")
        assert answer.result() == "found"
    assert shop.seen == {"/bank": ['{"order": "o-1"}'], "/mail": ["found"]}
