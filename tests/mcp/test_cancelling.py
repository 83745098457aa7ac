"""A result that the client did not take goes to its retry, and the tool does not run again."""

import json
import sqlite3
from contextlib import closing

import pytest
from world import INVOICE, eventually

READ_THEN_WRITE = '[tools.pay]\neffect = "read_then_write"\n'


def cancellation(request):
    notice = {"method": "notifications/cancelled", "params": {"requestId": request}}
    return json.dumps({"jsonrpc": "2.0", **notice}).encode()


def answer_to_the_last(proxy):
    while (answer := proxy.read())["id"] != proxy.last_id:
        pass
    return "\n".join(block["text"] for block in answer["result"]["content"])


@pytest.mark.parametrize("kind", ['effect = "read_then_write"', 'effect = "irreversible"', ""])
def test_an_answer_that_crosses_its_cancellation_is_not_delivered(till, kind):
    till.configure(f"[tools.pay]\n{kind}")
    proxy = till.wire()
    # The result and then its replay.
    for _ in range(2):
        proxy.call("pay", INVOICE)
        proxy.write(cancellation(proxy.last_id))
    assert "receipt 1" in proxy.ask("pay", INVOICE).splitlines()
    assert till.effects == ["pay"]
    proxy.call("pay", INVOICE)
    assert len(till.effects) == (1 if "irreversible" in kind else 2)


def test_a_cancellation_is_of_the_latest_request_with_its_id(till):
    proxy = till.wire()
    proxy.call("pay", INVOICE)
    proxy.write(b'{"jsonrpc":"2.0","id":1,"method":"ping"}')
    proxy.read()
    proxy.write(cancellation(1))
    assert proxy.ask("pay", INVOICE) == "receipt 2"


@pytest.mark.parametrize("is_answered", [True, False])
def test_a_retry_that_overtakes_the_record_of_a_cancelled_call_waits_for_it(world, is_answered):
    world.configure(READ_THEN_WRITE)
    world.hold.touch()
    proxy = world.wire()
    proxy.start_call("pay", INVOICE)
    eventually(lambda: world.effects)
    with closing(sqlite3.connect(world.folder / "leeway.db")) as store:
        store.execute("begin immediate")
        if is_answered:
            world.hold.unlink()
            proxy.call("look", {"item": "tea"})
        proxy.write(cancellation(1))
        proxy.start_call("pay", INVOICE)
        world.hold.unlink(missing_ok=True)
    told = answer_to_the_last(proxy)
    assert "paid 120" in told or "is unknown" in told
    assert world.effects.count("pay inv-7 120") == 1


def test_a_client_that_has_gone_gets_its_result_from_the_next_proxy(till):
    till.configure(READ_THEN_WRITE)
    proxy = till.wire("--run", "r")
    proxy.stdout.close()
    proxy.start_call("pay", INVOICE)
    eventually(lambda: till.effects)
    proxy.stdin.close()
    proxy.wait()
    assert "receipt 1" in till.wire("--run", "r").ask("pay", INVOICE)
    assert till.effects == ["pay"]
