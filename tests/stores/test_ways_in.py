"""Each store, from Python, the command line and the console."""

import json
import re
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import quote
from urllib.request import ProxyHandler, Request, build_opener

import leeway
import pytest
from servers import LEEWAY, alone, bank, eventually, run, said, shop

on_each_new_store = pytest.mark.parametrize("kind", ["s3", "restate", "rocksdb"])


@contextmanager
def console(home, store):
    """Gives a function that sends it a request."""
    command = [LEEWAY, "console", "--listen=127.0.0.1:0", "--store", store]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen(command, cwd=home, env=alone(home), **pipes) as process:
        url, token = re.search(r"(http://[^/]+)/.*#(\S+)", process.stdout.readline()).groups()

        def api(path, body=None):
            data = body and json.dumps(body).encode()
            request = Request(f"{url}/api/v1/{path}", data, {"authorization": f"Bearer {token}"})
            with build_opener(ProxyHandler({})).open(request) as reply:
                return json.load(reply)

        try:
            yield api
        finally:
            process.terminate()
    assert process.returncode == 0


@on_each_new_store
def test_keys_limits_and_approvals_hold_across_processes(kind, new_store, tmp_path):
    store = new_store(kind)
    assert shop(tmp_path, store, "a:1:30", "b:2:60") == ["receipt for 1", "NeedsReview"]
    with console(tmp_path, store) as api:
        [review] = api("reviews")["reviews"]
        assert [it["id"] for it in api("runs")["runs"]] == ["b", "a"]
        api(f"reviews/{quote(review['id'], safe='')}/decision", {"type": "approve"})
        assert api("reviews")["reviews"] == []
    told = shop(tmp_path, store, "c:1:30", "b:2:60", "d:3:20")
    assert told == ["receipt for 1", "receipt for 2", "Denied"]
    assert bank(tmp_path) == ["1", "2"]


@on_each_new_store
def test_a_person_settles_a_killed_call_pauses_and_erases(kind, new_store, tmp_path):
    store = new_store(kind)

    def command(*arguments):
        return said(tmp_path, *arguments, LEEWAY_STORE=store)

    shop(tmp_path, store, "a:fatal:5", code=-9)
    assert shop(tmp_path, store, "a:fatal:5", "b:fatal:5") == ["NeedsReview"] * 2
    assert "resolve a:1 --happened" in command("review", "list")
    command("review", "resolve", "a:1", "--happened", '"found"')
    assert shop(tmp_path, store, "b:fatal:5") == ["found"]

    command("pause", "--all")
    assert shop(tmp_path, store, "c:1:5") == ["Paused"]
    command("resume", "--all")
    assert "Refund fatal" in command("show", "a")
    command("erase", "--label", "customer=a")
    assert "Refund fatal" not in command("show", "a")
    assert shop(tmp_path, store, "d:fatal:5") == ["KeyHeld"]
    assert bank(tmp_path) == ["fatal"]


@pytest.mark.parametrize("kind", ["s3", "restate"])
def test_a_console_follows_what_workers_do_and_they_fork(kind, new_store, tmp_path):
    store = new_store(kind)
    forks = """
import leeway, multiprocessing
supervisor = leeway.Supervisor(interrupt_on={"pay": True})
pay = supervisor.tool(lambda: "paid", name="pay", effect="irreversible")
def work(name):
    with supervisor.run(name):
        try: pay()
        except leeway.NeedsReview: pass
work("parent")
multiprocessing.get_context("fork").Pool(2).map(work, "xyz")
"""
    with console(tmp_path, store) as api:
        assert api("reviews")["reviews"] == []
        assert run(tmp_path, sys.executable, "-c", forks, LEEWAY_STORE=store) == (0, "")
        assert len(api("reviews")["reviews"]) == 4


def test_rocksdb_is_decided_through_the_process_that_has_it(new_store, tmp_path):
    store = new_store("rocksdb")
    supervisor = leeway.Supervisor(store, interrupt_on={"pay": True})
    pay = supervisor.tool(lambda: "paid", name="pay", effect="irreversible")
    with supervisor.run("r"), pytest.raises(leeway.NeedsReview):
        pay()
    refusal = said(tmp_path, "review", "list", "--store", store, code=2)
    assert "decide its reviews through its own console or API" in refusal
    another = leeway.Supervisor(store)
    another.approve(*another.reviews())
    with supervisor.run("r"):
        assert pay() == "paid"


def test_a_process_with_rocksdb_forks_and_exits_while_its_threads_write(new_store, tmp_path):
    script = """
import itertools, leeway, os, sys, threading, warnings
warnings.simplefilter("ignore", DeprecationWarning)
supervisor = leeway.Supervisor()
pay = supervisor.tool(lambda n: "x" * 100_000, name="pay", effect="irreversible")
paid = threading.Semaphore(0)
def work():
    for n in itertools.count():
        with supervisor.run():
            pay(n)
        paid.release()
for _ in range(3): threading.Thread(target=work, daemon=True).start()
for _ in range(3):
    for _ in range(10): paid.acquire()
    if not os.fork(): sys.exit(3)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
while paid.acquire(blocking=False): pass
paid.acquire()
"""
    store = new_store("rocksdb")
    assert run(tmp_path, sys.executable, "-c", script, LEEWAY_STORE=store) == (0, "3\n3\n3\n")


def test_a_forked_child_does_not_keep_rocksdb_from_its_parents_successor(new_store, tmp_path):
    store = new_store("rocksdb")
    script = """
import leeway, os, sys
supervisor = leeway.Supervisor()
if os.fork(): os._exit(0)
print(flush=True)
sys.stdin.read()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    environment = alone(tmp_path, LEEWAY_STORE=store)
    with subprocess.Popen([sys.executable, "-c", script], env=environment, **pipes) as parent:
        parent.stdout.readline()
        eventually(lambda: parent.poll() == 0)
        assert shop(tmp_path, store, "a:1:1") == ["receipt for 1"]
