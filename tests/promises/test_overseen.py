"""What rules, orders, budgets, the judge and the gateway's guard stored opens whole.

So does the layout of objects that S3, Restate and RocksDB share.
"""

import json
import re
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import leeway
import pytest
from agent import told
from overseen import RULES, command, shell, supervisor_on
from test_formats import holds

HERE = Path(__file__).parent
EXPECTED = json.loads((HERE / "overseen/expected.json").read_text())


def records(file):
    with closing(sqlite3.connect(f"file:{file}?immutable=1", uri=True)) as database:
        return sorted(body for (body,) in database.execute("SELECT body FROM events"))


@pytest.fixture
def folder(tmp_path):
    shutil.copy(HERE / "overseen/store.db", tmp_path)
    (tmp_path / "leeway.toml").write_text(RULES)
    with tarfile.open(HERE / "overseen/objects.tar.gz") as archive:
        (tmp_path / "objects").mkdir()
        for member in archive:
            (tmp_path / "objects" / member.name).write_bytes(archive.extractfile(member).read())
    return tmp_path


@pytest.fixture(params=["sqlite:///{}/store.db", "rocksdb:///{}/objects"], ids=["rows", "objects"])
def opened(request, folder):
    return supervisor_on(request.param.format(folder), folder / "leeway.toml")


def test_every_kind_of_event_since_the_first_format_is_in_some_store():
    source = (HERE.parents[1] / "crates/core/src/ledger/version.rs").read_text()
    versions = source.partition("match self {")[2].partition("\n        }")[0]
    arms = [arm for arm in versions.split(",\n") if re.search(r"=> [2-9]", arm)]
    names = set(re.findall(r"Self::(\w+)", "".join(arms))) - {"Skipped"}
    bodies = [body for file in HERE.glob("*/store.db") for body in records(file)]
    stored = {kind.title().replace("_", "") for it in bodies for kind in json.loads(it)["event"]}
    assert "JudgeAsked" in names
    assert names - stored == set()


def test_every_event_is_read_and_the_runs_keep_their_order(opened):
    supervisor, _ = opened
    assert [run.id for run in supervisor.runs()] == list(EXPECTED)
    for run, events in EXPECTED.items():
        assert holds(told(supervisor, run), events), run


def test_its_key_holds_and_its_reviews_can_be_decided(opened):
    supervisor, ran = opened
    waiting = {review.run for review in supervisor.reviews()}
    assert {"changed", "converted"} <= waiting and "dismissed" not in waiting
    supervisor.approve("changed:1", by="ann")
    with supervisor.run("changed") as run:
        assert run.call("refund", {"order": "A-1", "amount": 5}) == "refunded A-1"
        run.call("refund", {"order": "A-4", "amount": 70})
    with supervisor.run("dismissed") as run, pytest.raises(leeway.NeedsReview):
        run.call("refund", {"order": "A-2", "amount": 60})
    assert ran == ["A-4"]


def test_a_budget_has_what_was_spent(folder):
    assert "$6.00" in shell(folder, "new", "ls", 2)


def test_the_objects_have_every_record_of_every_ledger(folder):
    command(folder, "store", "copy", "rocksdb:///objects", "sqlite:///copy.db")
    assert records(folder / "copy.db") == records(HERE / "overseen/store.db")
