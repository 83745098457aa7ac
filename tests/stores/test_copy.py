"""`leeway store copy`."""

import re
import shutil
import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import pairwise, takewhile

import leeway
import pytest
from servers import KINDS, LEEWAY, ROOT, alone, bank, eventually, said, shop


def copy(home, source, target, *flags, code=0):
    return said(home, "store", "copy", source, target, *flags, code=code)


def contents(home, store):
    runs = re.findall(r"^[a-z]\b", said(home, "runs", "--store", store), re.MULTILINE)
    shown = [said(home, "show", run, "--json", "--store", store) for run in runs]
    return runs, shown, said(home, "review", "list", "--json", "--store", store)


def sql(store, statement):
    with closing(sqlite3.connect(store.removeprefix("sqlite:///"))) as db, db:
        return db.execute(statement).fetchall()


def test_everything_comes_through_every_kind_of_store(new_store, tmp_path):
    stores = [new_store(kind) for kind in [*KINDS, "sqlite"]]
    shop(tmp_path, stores[0], "z:1:30", "b:2:60", "m:3:10")
    shop(tmp_path, stores[0], "k:fatal:5", code=-9)
    said(tmp_path, "pause", "m", "--store", stores[0])
    sql(stores[0], "INSERT INTO deliveries SELECT run, seq, 'pager', 1, NULL FROM notices")
    for source, target in pairwise(stores):
        assert "Copied and verified 4 runs and " in copy(tmp_path, source, target)
    assert "with 0 new events" in copy(tmp_path, stores[0], stores[3])

    first, last = stores[0], stores[-1]
    assert contents(tmp_path, last) == contents(tmp_path, first)
    assert contents(tmp_path, last)[0] == [*"kmbz"]
    delivered = "SELECT id, seq, recipient, due FROM deliveries JOIN runs ON number = run"
    assert sql(last, delivered) == sql(first, delivered) != []
    told = shop(tmp_path, last, "n:1:30", "k:fatal:5", "m:4:1", "o:5:50", "p:6:10")
    assert told == ["receipt for 1", "NeedsReview", "Paused", "receipt for 5", "Denied"]
    assert bank(tmp_path) == ["1", "3", "fatal", "5"]


@pytest.mark.parametrize("fixture", ["format-1", "format-2", "shared"])
def test_what_earlier_releases_stored_is_copied(fixture, new_store, tmp_path):
    source = f"sqlite:///{shutil.copy(ROOT / 'tests/promises' / fixture / 'store.db', tmp_path)}"
    between, target = new_store("rocksdb"), new_store("sqlite")
    copy(tmp_path, source, between)
    copy(tmp_path, between, target)
    events = "SELECT id, seq, hash, body FROM events JOIN runs ON number = run ORDER BY id, seq"
    assert sql(target, events) == sql(source, events) != []


def test_a_copy_that_is_killed_cannot_be_used_until_it_is_resumed(new_store, tmp_path):
    source, target = new_store("sqlite"), new_store("s3")
    supervisor = leeway.Supervisor(source)
    pay = supervisor.tool(lambda: "paid", name="pay", effect="irreversible")
    for number in range(150):
        with supervisor.run(str(number)):
            pay()
    watcher = leeway.Supervisor(target)
    with subprocess.Popen([LEEWAY, "store", "copy", source, target], env=alone(tmp_path)) as cut:
        eventually(lambda: watcher.runs(limit=1))
        cut.kill()
    with pytest.raises(leeway.StoreError, match="a copy that is not finished"):
        leeway.Supervisor(target)
    assert "not finished" in copy(tmp_path, target, new_store("sqlite"), code=2)

    assert "150 runs" in copy(tmp_path, source, target)
    copied = leeway.Supervisor(target).runs(limit=200)
    assert sorted(int(run.id) for run in copied) == [*range(150)]


def test_a_copy_of_a_store_in_use_has_the_key_of_each_effect_that_it_has(new_store, tmp_path):
    source, backup = new_store("sqlite"), new_store("sqlite")
    made, is_copied = [], threading.Event()

    def refunder(store):
        supervisor = leeway.Supervisor(store)

        @supervisor.tool(effect="irreversible", key="order", scope="store")
        def refund(order: int) -> None:
            made.append((store, order))

        return supervisor, refund

    def work(supervisor, refund):
        for order in takewhile(lambda _: not is_copied.is_set(), range(5_000)):
            with supervisor.run(str(order)):
                refund(order)

    with ThreadPoolExecutor() as pool:
        working = pool.submit(work, *refunder(source))
        before = eventually(lambda: len(made) > 50 and len(made) - 1)
        try:
            copy(tmp_path, source, backup)
        finally:
            is_copied.set()
        working.result()
    supervisor, refund = refunder(backup)
    copied = [int(run.id) for run in supervisor.runs(limit=5_000) if run.effects]
    assert set(copied) >= set(range(before))
    for order in copied:
        with supervisor.run(), suppress(leeway.Refused):
            refund(order)
    assert [order for store, order in made if store == backup] == []


def test_a_backup_is_brought_up_to_date_and_forgets_what_was_erased(new_store, tmp_path):
    source, backup = new_store("sqlite"), new_store("sqlite")
    shop(tmp_path, source, "a:private:1", "b:2:1")
    copy(tmp_path, source, backup)
    shop(tmp_path, source, "b:3:1", "c:4:1")
    said(tmp_path, "erase", "a", "--store", source)
    files = backup.rpartition("/")[2] + "*"
    assert any(b"private" in file.read_bytes() for file in tmp_path.glob(files))
    copy(tmp_path, source, backup)
    assert contents(tmp_path, backup) == contents(tmp_path, source)
    assert not any(b"private" in file.read_bytes() for file in tmp_path.glob(files))


@pytest.mark.parametrize(
    ("damage", "why"),
    [
        (
            "UPDATE events SET body = body || ' ' WHERE run = 1 AND seq = 1",
            "event 1 does not match",
        ),
        ("DELETE FROM events WHERE run = 1 AND seq > 1", "events are missing from its end"),
    ],
)
def test_a_broken_chain_is_named_and_the_rest_is_copied(damage, why, new_store, tmp_path):
    source, target = new_store("sqlite"), new_store("sqlite")
    shop(tmp_path, source, "a:1:1", "b:2:1")
    sql(source, damage)
    told = copy(tmp_path, source, target, code=2)
    assert f"`a` is not copied: {why}" in told
    assert "--accept-gaps" in told
    assert "not finished" in said(tmp_path, "runs", "--store", target, code=2)
    copy(tmp_path, source, target, "--accept-gaps")
    assert contents(tmp_path, target)[0] == ["b"]


def test_a_store_in_use_keeps_its_own_runs_and_stays_usable(new_store, tmp_path):
    source, target = new_store("sqlite"), new_store("sqlite")
    shop(tmp_path, source, "a:1:1", "b:2:1")
    shop(tmp_path, target, "a:3:1")
    before = said(tmp_path, "show", "a", "--json", "--store", target)
    assert "`a` is not copied: the destination has other" in copy(tmp_path, source, target, code=2)
    assert contents(tmp_path, target)[0] == ["b", "a"]
    assert said(tmp_path, "show", "a", "--json", "--store", target) == before


def test_a_slip_is_refused_before_anything_is_made(tmp_path):
    shop(tmp_path, "sqlite:///real.db", "a:1:1")
    slips = [
        ("sqlite:///missing.db", "sqlite:///new.db", "there is no store at missing.db"),
        ("sqlite:///real.db", "sqlite:///./real.db", "the same store"),
        ("sqlite:///real.db", "memory:", "ends with this command"),
        ("real.db", "sqlite:///new.db", "FROM: the store URL cannot be understood"),
    ]
    for source, target, why in slips:
        assert why in copy(tmp_path, source, target, code=2)
    assert [file.name for file in tmp_path.glob("*.db")] == ["real.db"]


def test_the_manuals_backup_runs(tmp_path):
    manual = (ROOT / "docs/concepts/stores.md").read_text()
    [line] = re.findall(r"^\$ leeway (store copy .*)", manual, re.MULTILINE)
    shop(tmp_path, "sqlite:///leeway.db", "a:1:1")
    assert re.match(r"Copied and verified 1 run and \d shared", said(tmp_path, *line.split()))
