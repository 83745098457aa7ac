"""Sessions of the real Claude Code, as the console shows them."""

import os
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from relay import relay
from stage import figures, on_both_stores, sign_in

pytestmark = on_both_stores
TESTS = Path(__file__).parents[1]


@pytest.fixture
def play(store, tmp_path):
    def play(scene):
        programs = TESTS.parent / "target/coding-agents/node_modules/.bin"
        env = {
            "PATH": f"{programs}:{os.environ['PATH']}",
            "PYTHONPATH": f"{TESTS}/gateway:{TESTS}/hooks",
        }
        command = [sys.executable, TESTS / "console/claude_code.py", store, tmp_path, scene]
        subprocess.run(
            ["unshare", "--net", "--map-root-user", *command], env=env, check=True, timeout=240
        )

    with socket.create_server(str(tmp_path / "store"), family=socket.AF_UNIX) as server:
        relay(server, socket.AF_INET, ("127.0.0.1", urlsplit(store).port))
        yield play
        server.shutdown(socket.SHUT_RDWR)


def test_its_hooks_and_the_gateway_each_count_its_calls_and_its_money(page, console, play):
    play("work")
    page.goto(f"{console.url}/runs")
    page.get_by_role("link", name="Count to three.").click()
    expect(page.locator(".call .tool")).to_have_text(["Bash"] * 3)
    expect(page.locator(".call").nth(1)).to_contain_text("Failed")
    assert (figures(page)["Calls"], figures(page)["Money spent"]) == ("3", "≈$0.040")

    session = console.api("runs?search=claude-code-")["runs"][0]["labels"]["session"]
    page.goto(f"{console.url}/run?id=gateway/{session}")
    expect(page.locator(".call .tool")).to_have_text(["Bash"] * 3)
    expect(page.locator(".failure")).to_contain_text("429")
    assert (figures(page)["Calls"], figures(page)["Tokens"]) == ("3", "4,000")


def test_when_it_is_killed_in_mid_payment_it_is_dead_and_a_person_is_asked(page, console, play):
    play("die")
    sign_in(page, console)
    expect(page.locator(".review h2")).to_have_text("Did tee happen?")
    page.get_by_role("link", name="Agents").click()
    expect(page.locator(".agent", has_text="Pay her.").locator(".status")).to_have_text("Dead")
