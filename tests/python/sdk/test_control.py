"""Orders, redaction and erasure."""

import asyncio
from decimal import Decimal
from pathlib import Path

import leeway
import pytest
from leeway import Call, Supervisor
from pydantic import BaseModel

ACME = {"tenant": "acme"}
IBAN = "DE89370400440532013000"


def stored():
    return b"".join(file.read_bytes() for file in Path().glob("leeway.db*"))


@pytest.mark.parametrize("runs", [{"run": "chat"}, {"label": ACME}, {"all": True}], ids=str)
@pytest.mark.parametrize(("kind", "error"), [("pause", leeway.Paused), ("stop", leeway.Stopped)])
def test_an_order_holds_for_tools_and_the_model_until_it_is_lifted(store, runs, kind, error):
    supervisor = Supervisor(store, middleware=[leeway.Retry(first_delay=600)])
    ping = supervisor.tool(lambda: "pong", name="ping")
    with supervisor.run("chat", labels=ACME) as run:
        order = getattr(supervisor, kind)(**runs, by="ann", why="an incident")
        assert (order.kind, order.run, order.label) == (kind, runs.get("run"), runs.get("label"))
        assert [run.halted] == supervisor.orders() == [order]
        for work in (ping, lambda: run.call_model({}, pytest.fail), run.start_turn):
            with pytest.raises(error, match="an incident") as refused:
                work()
            assert refused.value.order == order
        assert supervisor.resume(**runs) == [order]
        assert (run.halted, ping(), run.call_model("hi", str.upper)) == (None, "pong", "HI")


def test_a_patient_run_sits_out_a_pause(supervisor):
    supervisor.tool(lambda: "pong", name="ping")
    supervisor.pause(all=True)

    async def main():
        async with supervisor.run(wait=60) as run:
            both = asyncio.gather(run.acall("ping"), run.acall_model("hi", str.upper))
            await asyncio.sleep(0.05)
            assert not both.done() and run.effects() == []
            supervisor.resume(all=True)
            return await both

    assert asyncio.run(main()) == ["pong", "HI"]


@pytest.mark.parametrize(
    "runs", [{}, {"run": "a", "all": True}, {"label": {}}, {"label": {"a": "1", "b": "2"}}]
)
def test_an_order_must_say_whom_it_is_for(supervisor, runs):
    with pytest.raises(leeway.InvalidSetting):
        supervisor.pause(**runs)
    assert supervisor.orders() == []


def test_a_message_comes_once_beside_the_next_result(supervisor):
    ping = supervisor.tool(lambda: "pong", name="ping")
    with supervisor.run("chat", labels=ACME) as run:
        supervisor.withdraw(supervisor.tell("chat", "Never mind."))
        supervisor.tell("chat", "Be brief.", by="ann")
        reply = run.dispatch(Call("ping"))
        [message] = reply.messages
        assert message.endswith("Be brief.") and reply.text == f"pong\n\n{message}"
        supervisor.tell(text="Be kind.", label=ACME)
        assert ping() == "pong"
        assert [it.rpartition(": ")[2] for it in run.messages] == ["Be brief.", "Be kind."]


class Account(BaseModel):
    iban: str
    balance: Decimal


def test_redacted_values_reach_the_tool_and_its_caller_and_never_the_store(store):
    supervisor = Supervisor(store, interrupt_on={"pay": True})

    @supervisor.tool(effect="irreversible", redact="account", redact_result="token")
    def pay(account: Account, amount: int) -> dict[str, object]:
        return {"token": f"paid {account.iban}", "amount": amount}

    account = Account(iban=IBAN, balance=Decimal("1.50"))
    with supervisor.run("chat"):
        with pytest.raises(leeway.NeedsReview) as needs:
            pay(account, 900)
        review = needs.value.review
        supervisor.edit(review, {**review.arguments, "amount": 450})
        assert pay(account, 900) == {"token": f"paid {IBAN}", "amount": 450}
    with supervisor.run("chat"):
        replayed = pay(account, 900)
    assert replayed["amount"] == 450 and IBAN not in replayed["token"]
    assert IBAN.encode() not in stored()


def test_a_hook_gets_the_real_value_and_an_error_that_quotes_it_is_masked(supervisor):
    @supervisor.tool(effect="irreversible", redact="iban", reconcile=lambda iban: iban == IBAN)
    def pay(iban: str) -> bool:
        raise ConnectionError(f"no answer about {iban}")

    with supervisor.run():
        with pytest.raises(ConnectionError, match=IBAN):
            pay(IBAN)
        assert pay(IBAN) is True
    assert b"no answer about" in stored() and IBAN.encode() not in stored()


def test_a_function_never_runs_with_less_hidden_than_it_declared(supervisor):
    def look_up(iban):
        return "found"

    hiding = supervisor.tool(look_up, redact="iban")
    supervisor.tool(look_up)
    with supervisor.run(), pytest.raises(leeway.InvalidSetting, match="declared again"):
        hiding(IBAN)


def test_a_goal_need_not_be_stored(store):
    supervisor = Supervisor(store, privacy={"goals": "none"})
    supervisor.run(goal="refund the blue kettle").open().close()
    assert supervisor.runs()[0].goal is None and b"kettle" not in stored()


def test_an_erased_run_is_gone_and_its_key_still_holds(supervisor):
    @supervisor.tool(effect="irreversible", key="order", scope="store")
    def refund(order: str) -> str:
        return "to Ann Example"

    with supervisor.run("chat"):
        refund("o-1")
    assert supervisor.erase("chat", by="dpo", why="she asked") == ["chat"]
    assert b"Ann Example" not in stored() and supervisor.runs()[0].erased
    with pytest.raises(leeway.RunErased):
        supervisor.run("chat").open()
    with supervisor.run():
        with pytest.raises(leeway.KeyHeld) as held:
            refund("o-1")
        assert held.value.is_done
        supervisor.release_key(held.value.key)
        assert refund("o-1") == "to Ann Example"


def test_erasing_by_label_fails_loudly_if_a_run_is_left(supervisor):
    supervisor.run("other").open().close()
    supervisor.run("over", labels=ACME).open().close()
    with supervisor.run("busy", labels=ACME), pytest.raises(leeway.RunBusy, match="erased: 1"):
        supervisor.erase(label=ACME)
    assert supervisor.erase(label=ACME) == ["busy"]
    assert [run.id for run in supervisor.runs() if not run.erased] == ["other"]
