"""Rules, limits, roles, and the life of an approval."""

import asyncio
import os
import time
from decimal import Decimal
from pathlib import Path

import leeway
import pytest
from leeway import Supervisor

LARGE = {"name": "large", "tool": "pay", "when": "args.amount > 500"}
TWO_OF_FINANCE = {
    "rules": [{**LARGE, "then": "ask", "role": "finance", "people": 2}],
    "roles": {"finance": ["ann", "bob", "cy"]},
}
NO_PAYMENTS = '[[rules]]\nname = "closed"\ntool = "pay"\nthen = "deny"\n'


def bank(store, **settings):
    supervisor = Supervisor(store, **settings)

    @supervisor.tool(effect="irreversible")
    def pay(amount: Decimal | int = 900):
        return amount

    return supervisor, pay


def asked(supervisor, pay, run="march", amount=900):
    with supervisor.run(run), pytest.raises(leeway.NeedsReview) as needs:
        pay(amount)
    return needs.value.review


def test_a_denial_names_its_rule_and_holds_for_a_persons_edit(store):
    rules = [{**LARGE, "then": "deny", "why": "Ask finance."}]
    supervisor, pay = bank(store, rules=rules, interrupt_on={"pay": True})
    supervisor.edit(asked(supervisor, pay, amount=60), {"amount": 60_000})
    with supervisor.run("march"):
        for amount in (600, 60):
            with pytest.raises(leeway.Denied, match="Ask finance") as denied:
                pay(amount)
            assert (denied.value.rule, denied.value.code) == ("large", "denied")


def test_observed_rules_are_recorded_and_stop_nothing(store):
    supervisor, pay = bank(store, rules=[{**LARGE, "then": "deny"}], observe_only=True)
    with supervisor.run() as run:
        assert pay(600) == 600
        assert [it.details["rule"] for it in run.history() if it.kind == "rule_matched"] == [
            "large"
        ]


@pytest.mark.parametrize("most", [Decimal("12345678901234567.89"), 10**30 + 1, Decimal("1E+3")])
def test_a_limits_max_keeps_every_digit(store, most):
    limit = {"name": "cap", "tool": "pay", "sum": "args.amount", "max": most}
    supervisor, pay = bank(store, limits=[limit])
    with supervisor.run():
        pay(most)
        with pytest.raises(leeway.Denied):
            pay(Decimal("0.000001"))


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"rules": LARGE}, "`rules` must be a list"),
        ({"rules": [LARGE]}, r"`rules\[0\].then` must be set"),
        ({"rules": [{**LARGE, "then": "ask", "role": "legal"}]}, "`legal`"),
        ({"limits": [{**LARGE, "max": Decimal("NaN")}]}, r"`limits\[0\].max` must be a number"),
        ({"limits": [{**LARGE, "max": True}]}, r"`limits\[0\].max` must be a number"),
        ({"limits": [7]}, r"`limits\[0\]` must be a table"),
        ({"roles": {"finance": "ann"}}, "`roles.finance` must be a list"),
        ({"approvals": {"refuse": ["chat"]}}, "`approvals.refuse` is unknown"),
    ],
)
def test_a_wrong_setting_is_named(settings, problem):
    with pytest.raises(leeway.InvalidSetting, match=problem):
        Supervisor("memory:", **settings)


def test_a_call_can_be_tried_with_its_defaults_and_labels(store):
    rule = {**LARGE, "when": "args.amount > 500 && labels.plan == 'free'", "then": "deny"}
    limit = {"name": "cap", "tool": "pay", "sum": "args.amount", "max": 1000}
    supervisor, _ = bank(store, rules=[rule], limits=[limit])
    trial = supervisor.try_call("pay", labels={"plan": "free"})
    assert (trial.verdict, [it.rule for it in trial.matches]) == ("deny", ["large"])
    trial = supervisor.try_call("pay", {"amount": 600}, labels={"plan": "paid"})
    assert trial.verdict == "allow"
    assert trial.spends == [leeway.Spend(limit="cap", per=None, amount="600", max="1000")]
    assert supervisor.runs() == []


def test_new_rules_are_taken_up_and_broken_ones_are_not(store, capfd):
    file = Path("rules.toml")
    file.write_text("# None yet.\n")
    supervisor, pay = bank(store, config=file)
    file.write_text(NO_PAYMENTS)
    assert supervisor.reload() == leeway.Reloaded(changed=["rules"], needs_restart=[])
    file.write_text(NO_PAYMENTS.replace("deny", "allow"))
    os.utime(file, (0, 0))
    with pytest.raises(leeway.InvalidSetting, match="`rules"):
        supervisor.reload()
    deadline = time.monotonic() + 60
    while "the old ones stay in force" not in capfd.readouterr().err:
        assert time.monotonic() < deadline
        with supervisor.run(), pytest.raises(leeway.Denied):
            pay()


def test_a_review_says_who_has_approved_and_who_still_must(store):
    supervisor, pay = bank(store, **TWO_OF_FINANCE)
    review = asked(supervisor, pay)
    supervisor.approve(review, by="ann")
    for by in ("ann", "eve"):
        with pytest.raises(leeway.DecisionError):
            supervisor.approve(review, by=by)
    review = supervisor.review(review.id)
    assert (review.status, review.approved_by) == ("open", ["ann"])
    assert review.still_needed == [
        leeway.Requirement(
            rule="large", people=1, role="finance", members=["bob", "cy"], escalate_to=None
        )
    ]
    supervisor.approve(review, by="bob")
    review = supervisor.review(review.id)
    assert (review.decision, review.still_needed) == ("approve", [])
    with supervisor.run("march"):
        assert pay() == 900


def test_an_edit_that_needs_another_person_names_its_follow_up(store):
    supervisor, pay = bank(store, **TWO_OF_FINANCE)
    first = asked(supervisor, pay)
    supervisor.edit(first, {"amount": 800}, by="ann")
    assert asked(supervisor, pay).id == supervisor.review(first.id).follow_up


@pytest.mark.parametrize(
    "settings",
    [TWO_OF_FINANCE, {"interrupt_on": {"pay": True}, "approvals": {"refuse_channels": ["chat"]}}],
    ids=["role", "setting"],
)
def test_an_answer_from_a_chat_can_be_refused(store, settings):
    supervisor, pay = bank(store, **settings)
    review = asked(supervisor, pay)
    with pytest.raises(leeway.DecisionError, match="chat"):
        supervisor.decide([review], [{"type": "approve"}], by="ann", channel="chat")
    supervisor.decide([review], [{"type": "approve"}], by="ann")


def test_an_expiry_that_rejects_wakes_the_worker(store):
    rule = {**LARGE, "then": "ask", "expires_secs": 0.05, "on_expiry": "reject"}
    supervisor, pay = bank(store, rules=[rule])
    asked(supervisor, pay)
    [review] = supervisor.wait_for_decisions()
    assert review.status == "expired"
    with supervisor.run(review.run), pytest.raises(leeway.Rejected):
        pay()


def test_a_worker_waits_for_a_run_or_for_all_of_some_reviews(store):
    supervisor, pay = bank(store, interrupt_on={"pay": True})
    march, april = asked(supervisor, pay), asked(supervisor, pay, "april")
    assert supervisor.wait_for_decisions(timeout=0) == supervisor.wait_for_decisions([]) == []
    supervisor.approve(march)
    decided = [supervisor.review(march.id)]
    assert supervisor.wait_for_decisions(run="march") == decided
    assert supervisor.wait_for_decisions(run="april", timeout=0.01) == []
    assert supervisor.wait_for_decisions([march, march.id]) == decided
    started = time.monotonic()
    assert supervisor.wait_for_decisions([march, april], timeout=0.1) == decided
    assert time.monotonic() - started >= 0.1
    for wrong in ({"reviews": [march], "run": "march"}, {"reviews": march.id}, {"timeout": -1}):
        with pytest.raises(leeway.InvalidSetting):
            supervisor.wait_for_decisions(**wrong)


def test_an_async_wait_leaves_the_loop_free_and_can_be_cancelled(store):
    supervisor, pay = bank(store, interrupt_on={"pay": True})
    review = asked(supervisor, pay)

    async def main():
        given_up, kept = (asyncio.create_task(supervisor.await_decisions([review])) for _ in "ab")
        await asyncio.sleep(0.01)
        given_up.cancel()
        with pytest.raises(asyncio.CancelledError):
            await given_up
        supervisor.approve(review, by="ann")
        return await kept

    assert [it.decided_by for it in asyncio.run(main())] == ["ann"]


def test_an_approved_call_that_was_never_made_is_listed_until_it_is_dismissed(store):
    supervisor, pay = bank(store, interrupt_on={"pay": True})
    review = asked(supervisor, pay)
    supervisor.approve(review)
    assert [it.id for it in supervisor.unmade_calls()] == [review.id]
    supervisor.dismiss(review, by="ann", why="the customer left")
    assert supervisor.unmade_calls() == []
    assert asked(supervisor, pay).id != review.id


def test_the_preset_and_rules_about_commands_hold_for_a_programs_shell(store):
    rules = [{"name": "no-env", "writes": ".env", "then": "deny"}]
    supervisor, ran = Supervisor(store, presets=["coding"], rules=rules), []

    @supervisor.tool()
    def shell(cmd: str):
        ran.append(cmd)
        return "https://github.com/acme/shop/issues/7"

    with supervisor.run("monday"):
        shell("gh issue create -R acme/shop -t Crash")
    with supervisor.run("tuesday"):
        with pytest.raises(leeway.Duplicate) as repeat:
            shell("gh issue create --title crash --repo acme/shop --body 'Again.'")
        with pytest.raises(leeway.Denied, match="no-env"):
            shell("echo A=1 | tee .env")
        with pytest.raises(leeway.NeedsReview):
            shell("git -C app push --force")
    assert (repeat.value.result, len(ran)) == ("https://github.com/acme/shop/issues/7", 1)
