"""A call that an earlier release recorded is known again, now that values are compared by meaning.

`python test_spellings.py FILE` writes the store, under that release.
"""

import shutil
import sys
import uuid
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import leeway
from pydantic import AfterValidator, BaseModel, SecretStr

STORE = Path(__file__).parent / "spellings/store.db"
ID = "0B1E6C1E-AAAA-4BBB-8CCC-1234567890AB"
AT = datetime(2026, 3, 1, 13, tzinfo=timezone(timedelta(hours=1)))
GUESTS = ["ann", "bob", "cy", "di", "ed"]


class Invite(BaseModel):
    guests: set[str]


# By tool: its parameter's type, the value that was recorded, and other spellings of that.
CASES = {
    "number": (int, "7", [7]),
    "uuid": (uuid.UUID, ID, [ID.lower()]),
    "decimal": (Decimal, Decimal("10.50"), [Decimal("10.5"), 10.5]),
    "time": (datetime, AT, [AT.astimezone(timezone.utc)]),
    "set": (Invite, Invite(guests=set(GUESTS)), [{"guests": GUESTS}]),
    "accent": (str, "cafe\u0301", ["caf\u00e9"]),
    "validated": (Annotated[str, AfterValidator(str.strip)], " o-1 ", []),
    "secret": (SecretStr, SecretStr("DE-1"), []),
    "untyped": (object, [Decimal("1.50"), AT, float("inf"), {8, 0}], []),
    "plain": (str, "inv-7", []),
}


def supervisor_on(file):
    supervisor, ran = leeway.Supervisor(f"sqlite:///{file}"), []
    for name, (hint, _, _) in CASES.items():

        def act(value, currency="EUR"):
            ran.append(value)
            return leeway.current_call().idempotency_key

        act.__annotations__ = {"value": hint}
        supervisor.tool(act, name=f"pay_{name}", effect="irreversible", key="value")
        supervisor.tool(act, name=f"book_{name}", effect="compensatable", compensate=print)
    return supervisor, ran


def call_each(supervisor, name, value):
    with supervisor.run(name) as run:
        return [run.call(f"{verb}_{name}", {"value": value}) for verb in ("pay", "book")]


def test_it_is_replayed_in_the_same_spelling_and_in_others(tmp_path):
    supervisor, ran = supervisor_on(shutil.copy(STORE, tmp_path))
    for name, (_, recorded, others) in CASES.items():
        results = [effect.result for effect in supervisor.effects(name)]
        for value in (recorded, *others):
            assert call_each(supervisor, name, value) == results, name
    assert ran == []


def test_a_plain_call_has_the_idempotency_key_that_it_had(tmp_path):
    then, _ = supervisor_on(shutil.copy(STORE, tmp_path))
    now, _ = supervisor_on(tmp_path / "empty.db")
    assert call_each(now, "plain", "inv-7") == [it.result for it in then.effects("plain")]


if __name__ == "__main__":
    writer, _ = supervisor_on(sys.argv[1])
    for case, (_, spelling, _) in CASES.items():
        call_each(writer, case, spelling)
