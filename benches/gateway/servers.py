"""Starts the provider, and each proxy in front of it. All of them stay on loopback."""

import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

ROUTE = "/v1/chat/completions"
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{ worker_connections 4096; }}
http {{
    access_log off; keepalive_requests 1000000; keepalive_timeout 1h;
    client_max_body_size 0; client_body_buffer_size 16m;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    upstream provider {{ server 127.0.0.1:{upstream}; keepalive 64; keepalive_requests 1000000; }}
    server {{
        listen 127.0.0.1:{port};
        location / {{
            proxy_pass http://provider; proxy_http_version 1.1; proxy_set_header Connection "";
        }}
    }}
}}
"""
TENSORZERO = """
[gateway]
disable_pseudonymous_usage_analytics = true
observability.enabled = false
[models.scripted]
routing = ["loopback"]
[models.scripted.providers.loopback]
type = "openai"
api_base = "http://127.0.0.1:{upstream}/v1"
model_name = "scripted"
api_key_location = "none"
"""
START_TENSORZERO = """
import pathlib, signal, openai, tensorzero
client = openai.OpenAI(api_key="none", base_url="http://127.0.0.1:1")
tensorzero.patch_openai_client(client, config_file="tensorzero.toml", async_setup=False)
pathlib.Path("url.new").write_text(str(client.base_url))
pathlib.Path("url.new").rename("url")
signal.pause()
"""


@dataclass(frozen=True)
class Server:
    name: str
    pid: int
    port: int
    route: str = ROUTE

    def cpu_seconds(self) -> float:
        """User and system time of all its threads, by Linux's clock for another process."""
        return time.clock_gettime(~self.pid << 3 | 2)

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


class Servers:
    """Whatever it starts is ended when `stack` closes."""

    def __init__(self, stack: ExitStack, folder: Path) -> None:
        self.stack, self.folder = stack, folder
        port, script = free_port(), str(Path(__file__).resolve().with_name("provider.py"))
        self.provider = self.listening("provider", port, sys.executable, script, str(port))

    def leeway(self, binary: Path, *flags: str, console: int = 0, upstream: int = 0) -> Server:
        port, to = free_port(), f"--upstream=http://127.0.0.1:{upstream or self.provider.port}"
        command = str(binary.resolve()), "serve", f"--listen=127.0.0.1:{port}", to
        return self.listening("Leeway", port, *command, f"--console=127.0.0.1:{console}", *flags)

    def nginx(self) -> Server:
        port, config = free_port(), self.folder / "nginx.conf"
        config.write_text(NGINX.format(port=port, upstream=self.provider.port))
        binary = shutil.which("nginx") or "/usr/sbin/nginx"
        return self.listening("nginx", port, binary, "-p", str(self.folder), "-c", str(config))

    def tensorzero(self) -> Server:
        (self.folder / "tensorzero.toml").write_text(TENSORZERO.format(upstream=self.provider.port))
        process = self.spawn("TensorZero", sys.executable, "-c", START_TENSORZERO)
        while not (self.folder / "url").exists():
            self.pause("TensorZero", process)
        url = urlsplit((self.folder / "url").read_text())
        return Server("TensorZero", process.pid, url.port or 0, f"{url.path}chat/completions")

    def log(self, name: str) -> str:
        return (self.folder / f"{name}.log").read_text()

    def listening(self, name: str, port: int, *command: str) -> Server:
        process = self.spawn(name, *command)
        while True:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    return Server(name, process.pid, port)
            self.pause(name, process)

    def spawn(self, name: str, *command: str) -> "subprocess.Popen[bytes]":
        env = {"HOME": str(self.folder), "TENSORZERO_DISABLE_PSEUDONYMOUS_USAGE_ANALYTICS": "1"}
        with (self.folder / f"{name}.log").open("ab") as log:
            process = subprocess.Popen(command, cwd=self.folder, env=env, stdout=log, stderr=log)
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process

    def pause(self, name: str, process: "subprocess.Popen[bytes]") -> None:
        if process.poll() is not None:
            raise SystemExit(f"{name} did not start:\n{self.log(name)}")
        time.sleep(0.05)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
