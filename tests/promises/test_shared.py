"""What an earlier release stored across runs still holds: keys, totals, approvals and orders.

`python test_shared.py FILE` writes the store, under that release.
"""

import shutil
import sys
from contextlib import suppress
from pathlib import Path

import leeway
import pytest

STORE = Path(__file__).parent / "shared/store.db"
LARGE = {"name": "large", "when": "args.amount > 50", "then": "ask", "role": "finance", "people": 2}
TOTAL = {"name": "total", "sum": "args.amount", "per": "labels.tenant", "max": 100}


def supervisor_on(file):
    supervisor = leeway.Supervisor(
        f"sqlite:///{file}",
        roles={"finance": ["ann", "bob"]},
        rules=[{"tool": "refund", **LARGE}],
        limits=[{"tool": "refund", **TOTAL}],
    )
    ran = []

    @supervisor.tool(
        effect="irreversible", key="order", scope="tenant", normalize=["case"], redact=["iban"]
    )
    def refund(order: str, amount: float, iban: str) -> str:
        ran.append(order)
        return f"refunded {order}"

    return supervisor, ran


def refund(supervisor, chat, order, amount, tenant="acme"):
    with supervisor.run(chat, labels={"tenant": tenant}) as run:
        return run.call("refund", {"order": order, "amount": amount, "iban": "DE-1"})


@pytest.fixture
def opened(tmp_path):
    return supervisor_on(shutil.copy(STORE, tmp_path))


def test_a_key_holds_unless_it_was_released(opened):
    supervisor, ran = opened
    assert refund(supervisor, "new", "paid", 10.5) == "refunded PAID"
    with pytest.raises(leeway.KeyHeld):
        refund(supervisor, "new", "erased", 20)
    refund(supervisor, "new", "released", 5)
    assert ran == ["released"]


def test_a_total_is_what_it_was(opened):
    with pytest.raises(leeway.Denied, match=r"85\.5 is used"):
        refund(opened[0], "new", "another", 15)


def test_the_first_of_two_approvals_still_counts(opened):
    supervisor, ran = opened
    supervisor.approve("half:1", by="bob")
    refund(supervisor, "half", "large", 60, tenant="globex")
    assert ran == ["large"]


def test_a_pause_and_an_erasure_stand(opened):
    supervisor, _ = opened
    with pytest.raises(leeway.Paused):
        refund(supervisor, "new", "any", 1, tenant="audited")
    with pytest.raises(leeway.RunErased):
        refund(supervisor, "ERASED", "any", 1)


if __name__ == "__main__":
    writer, _ = supervisor_on(sys.argv[1])
    for name, sum in {"PAID": 10.5, "ERASED": 20, "RELEASED": 5, "OTHER": 50}.items():
        refund(writer, name, name, sum)
    with suppress(leeway.NeedsReview):
        refund(writer, "half", "large", 60, tenant="globex")
    writer.approve("half:1", by="ann")
    writer.release_key(*writer.keys_of("RELEASED"), by="ann")
    writer.pause(label={"tenant": "audited"}, by="ann")
    writer.erase("ERASED", by="ann")
