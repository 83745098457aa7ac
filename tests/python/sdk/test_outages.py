"""A worker that waits for decisions while its database goes down."""

import asyncio
import subprocess
from pathlib import Path

import leeway
import pytest
from leeway import Supervisor

SCRIPT = Path(__file__).parents[3] / "scripts/postgres"


@pytest.fixture
def postgres():
    """Its URL, and a function that has it `crash` or `start`."""
    with subprocess.Popen(SCRIPT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as it:

        def obey(order):
            print(order, file=it.stdin, flush=True)
            assert it.stdout.readline() == "done\n"

        yield f"{it.stdout.readline().split()[0]}?sslmode=disable", obey


def test_a_wait_outlasts_an_outage_unless_its_time_runs_out(postgres, caplog):
    url, obey = postgres
    supervisor = Supervisor(url, interrupt_on={"pay": True})
    pay = supervisor.tool(lambda: "paid", name="pay", effect="irreversible")
    with supervisor.run(), pytest.raises(leeway.NeedsReview) as needs:
        pay()
    obey("crash")
    with pytest.raises(leeway.StoreError):
        supervisor.wait_for_decisions(timeout=0)
    caplog.clear()

    async def main():
        waiting = asyncio.create_task(supervisor.await_decisions())
        while "still waiting for decisions" not in caplog.text and not waiting.done():
            await asyncio.wait([waiting], timeout=0.01)
        obey("start")
        Supervisor(url).approve(needs.value.review, by="ann")
        return await waiting

    assert [review.decided_by for review in asyncio.run(main())] == ["ann"]
