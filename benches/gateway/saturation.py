"""Saturates a proxy with wrk, which sends one conversation again and again. Linux only."""

import re
import subprocess
import tempfile
import time
from pathlib import Path

from load import SETTLING_SECONDS
from servers import Server

CONNECTIONS = 16
SCRIPT = """
wrk.method = "POST"
wrk.headers["content-type"] = "application/json"
wrk.headers["authorization"] = "Bearer none"
wrk.body = io.open("body.json"):read("*a")
"""


def saturated_cpu_ms(server: Server, body: bytes, seconds: int) -> float:
    """The server's CPU time per request."""
    url = f"http://127.0.0.1:{server.port}{server.route}"
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "-s", "post.lua", url]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "body.json").write_bytes(body)
        Path(folder, "post.lua").write_text(SCRIPT)
        before = server.cpu_seconds()
        report = subprocess.check_output(command, cwd=folder, text=True)
    time.sleep(SETTLING_SECONDS)
    requests = re.search(r"(\d+) requests in", report)
    if not requests or "Non-2xx" in report or "Socket errors" in report:
        raise SystemExit(f"{server.name} did not answer every request:\n{report}")
    return (server.cpu_seconds() - before) * 1e3 / int(requests[1])
