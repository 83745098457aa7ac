"""Real servers from `scripts/`, and the programs that use them."""

import os
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]
LEEWAY = ROOT / "target/debug/leeway"
KINDS = ["sqlite", "postgres", "s3", "restate", "rocksdb"]
PATIENCE = 60


class Server:
    def __init__(self, name, process):
        self.name, self.process = name, process
        self.url, _, self.root_certificate = process.stdout.readline().strip().partition(" ")

    def obey(self, order):
        print(order, file=self.process.stdin, flush=True)
        done, _, answer = self.process.stdout.readline().strip().partition(" ")
        assert done == "done", order
        return answer

    def new_store(self):
        name = f"test_{uuid.uuid4().hex}"
        if self.name == "postgres":
            self.obey(f"CREATE SCHEMA {name}")
            return f"{self.url}?sslmode=disable&options=-csearch_path%3D{name}"
        return self.url.replace("?", f"/{name}?") if self.name == "s3" else f"{self.url}/{name}"


@contextmanager
def serving(name):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(ROOT / "scripts" / name, **pipes) as process:
        yield Server(name, process)


def alone(home, **variables):
    """An environment with nothing of this machine's, in which nobody asks for an instance's role."""
    own = {"HOME": str(home), "USER": "ann", "AWS_EC2_METADATA_DISABLED": "true"}
    return {"PATH": os.environ["PATH"], **own, **{k: str(v) for k, v in variables.items()}}


def run(home, *command, **variables):
    """The exit code, and all that was printed."""
    done = subprocess.run(
        command,
        cwd=home,
        env=alone(home, **variables),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=PATIENCE,
        check=False,
    )
    return done.returncode, done.stdout


def said(home, *arguments, code=0, **variables):
    """What `leeway` prints, which must exit with `code`."""
    exit_code, output = run(home, LEEWAY, *arguments, **variables)
    assert exit_code == code, output
    return output


def shop(home, store, *orders, code=0):
    """What a worker in Python is told, a line for each of its `orders`: see shop.py."""
    script = Path(__file__).with_name("shop.py")
    exit_code, output = run(home, sys.executable, script, *orders, LEEWAY_STORE=store)
    assert exit_code == code, output
    return output.splitlines()


def bank(home):
    return (home / "bank").read_text().split()


def eventually(look):
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found
