"""A value has one identity however it is spelled, in every process and language."""

import json
import os
import random
import subprocess
import sys
import unicodedata
import uuid
from datetime import datetime, timedelta, timezone

from campaign import HERE, ROOT

VALUES = 150


def value(chance):
    """From few choices, so that many values differ in only one part."""
    return (
        chance.choice([0, -7, 7, 2**40]),
        uuid.UUID(int=0xABC << 100 | 4 << 76 | 2 << 62 | chance.randrange(2)),
        chance.choice([1050, 1051, 100]),
        datetime(2026, 3, 1, chance.choice([0, 23]), tzinfo=timezone.utc),
        frozenset(chance.sample(["é", "e", "한", "7"], chance.randrange(3))),
        chance.choice(["EUR", "USD"]),
    )


def spelled(chance, value):
    number, id, cents, at, tags, currency = value
    zone = timezone(timedelta(minutes=chance.choice([0, 330, -480])))
    form = chance.choice(["NFC", "NFD"])
    arguments = {
        "number": chance.choice([number, float(number), str(number), f" {number:03}"]),
        "id": chance.choice([str(id), str(id).upper()]),
        "lines": [{"price": chance.choice([cents / 100, f"{cents / 100:.4f}", f"{cents}e-2"])}],
        "at": at.astimezone(zone).isoformat(timespec=chance.choice(["seconds", "milliseconds"])),
        "tags": [unicodedata.normalize(form, it) for it in chance.sample(sorted(tags), len(tags))],
        **({} if currency == "EUR" and chance.random() < 0.5 else {"currency": currency}),
    }
    shuffled = dict(chance.sample(list(arguments.items()), len(arguments)))
    return json.dumps(shuffled, ensure_ascii=chance.random() < 0.5)


def test_each_value_gets_one_effect_and_one_idempotency_key(tmp_path):
    chance = random.Random(1)
    values = [value(chance) for _ in range(VALUES)]
    python = [sys.executable, HERE / "identity.py"]
    node = ["node", ROOT / "target/faults/bindings/node/identity.mjs"]
    shared = f"sqlite:///{tmp_path}/store.db"

    def answers(command, store):
        given = "\n".join(spelled(chance, it) for it in values)
        environment = os.environ | {"PYTHONHASHSEED": str(chance.randrange(1000))}
        printed = subprocess.check_output([*command, store], input=given.encode(), env=environment)
        return [line.split() for line in printed.decode().splitlines()]

    sources, keys = zip(*answers(python, shared), strict=True)
    assert (
        sources.count("tool")
        == len(set(keys))
        == len(set(zip(keys, values, strict=True)))
        == len(set(values))
    )
    for command in (node, python):
        assert answers(command, shared) == [["replayed", key] for key in keys]
        assert [key for _, key in answers(command, "memory:")] == list(keys)
