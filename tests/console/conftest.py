import itertools
import os
import shutil
import uuid

import psycopg
import pytest
from playwright.sync_api import expect, sync_playwright
from rig.fixtures import provider
from rig.provider import PATIENCE, Provider, Reply
from stage import Process

__all__ = ["provider"]

# With these, Chromium contacts nobody of its own accord.
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture
def store(request, tmp_path):
    """SQLite, or with `on_both_stores` a new database in PostgreSQL too."""
    if getattr(request, "param", "sqlite") == "sqlite":
        yield f"sqlite:///{tmp_path}/leeway.db"
        return
    server, name = os.environ["LEEWAY_TEST_POSTGRES"], f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        yield f"{server.rpartition('/')[0]}/{name}?sslmode=disable"
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def postgres():
    return os.environ["LEEWAY_TEST_POSTGRES"]


@pytest.fixture
def start(tmp_path, store):
    """Starts a console, with a gateway in front of `upstream` if that is given."""
    started, numbers = [], itertools.count()

    def start(config="", upstream=None, store=store, flags=(), **env):
        serve = ["serve", "--listen=127.0.0.1:0", f"--upstream={upstream}"]
        command = [*(serve if upstream else ["console"]), "--console=127.0.0.1:0", *flags]
        started.append(Process(tmp_path / f"leeway-{next(numbers)}", command, store, config, env))
        return started[-1].start()

    yield start
    for process in started:
        process.kill()


@pytest.fixture
def console(start):
    return start()


@pytest.fixture
def receiver():
    with Provider() as receiver:
        receiver.answer = lambda _: Reply()
        yield receiver


@pytest.fixture(scope="session")
def browser():
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def page(browser):
    """A page that must raise no error, open no dialog, and load nothing that is forbidden."""
    # The certificate of the tests' own TLS proxy is signed by nobody.
    context, faults = browser.new_context(ignore_https_errors=True), []
    page = context.new_page()
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    yield page
    context.close()
    assert faults == []
