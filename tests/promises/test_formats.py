"""What an earlier version stored opens whole, and still protects."""

import json
import shutil
from pathlib import Path

import leeway
import pytest
from agent import supervisor_on, told

FORMATS = sorted(Path(__file__).parent.glob("format-*"))
pytestmark = pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)


@pytest.fixture
def expected(folder):
    return json.loads((folder / "expected.json").read_text())


@pytest.fixture
def opened(folder, tmp_path):
    return supervisor_on(shutil.copy(folder / "store.db", tmp_path))


def holds(now, then):
    """A later version may tell more of an event, and never less."""
    if isinstance(then, dict):
        return all(name in now and holds(now[name], value) for name, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_every_event_is_read(opened, expected):
    supervisor, _ = opened
    runs = expected.keys() - {"public_key"}
    assert {run.id for run in supervisor.runs()} == runs
    for run in runs:
        assert holds(told(supervisor, run), expected[run])


def test_a_resumed_run_repeats_nothing(opened):
    supervisor, ran = opened
    with supervisor.run("paid") as run:
        assert run.call("pay", {"invoice": "請求書-7", "amount": 2**70})["amount"] == 2**70
        assert run.call("refund", {"amount": 9}) == 5
    assert ran == []


def test_its_open_reviews_can_be_decided(opened):
    supervisor, ran = opened
    reviews = {review.kind: review for review in supervisor.reviews()}
    assert sorted(reviews) == ["approval", "diverged", "drift", "unknown_outcome"]
    approval, doubt = reviews["approval"], reviews["unknown_outcome"]
    supervisor.approve(approval)
    supervisor.resolve(doubt, "happened", result={"receipt": "found"})
    with supervisor.run("waiting") as run:
        assert run.call("pay", {"invoice": "unlucky", "amount": 1}) == {"receipt": "found"}
        run.call("refund", {"amount": 3})
    assert ran == [3]


def test_its_export_verifies(folder, expected):
    head = leeway.verify_audit(folder / "audit.jsonl", public_key=expected["public_key"])
    assert head.length == len(expected["paid"])
