"""A call that comes again in another spelling, or in other words after a compaction."""

import pytest
from session import Session, denial

ID = "0b1e6c1e-aaaa-4bbb-8ccc-1234567890ab"


def made(session, **arguments):
    """Why the call was denied, or None once it has run."""
    call = session.call(tool="pay", **arguments)
    return denial(session.before(call) or session.after(call, "receipt"))


def test_a_key_in_quotes_or_in_capitals_is_the_same_key(session):
    session.configure('[tools.pay]\neffect = "irreversible"\nkey = ["order"]\n')
    for first, again in [(7, "7"), ("8", 8), (ID.upper(), ID)]:
        assert made(session, order=first) is None
        assert "already run" in made(session, order=again)
    assert made(session, order="007") is None


@pytest.mark.parametrize("agent", ["claude-code", "codex"])
def test_a_reworded_call_goes_to_a_person_after_a_compaction(agent, tmp_path):
    session = Session(agent, tmp_path)
    session.configure('[tools.pay]\neffect = "irreversible"\n')
    assert session.send("PreCompact", trigger="auto") == {}
    assert made(session, order="o-7", memo="March rent") is None
    assert session.send("PreCompact", trigger="auto") == {}
    assert made(session, order="o-8", memo="March rent") is None
    assert "in other words" in made(session, order="o-7", memo="the rent for March")
    session.send("UserPromptSubmit", prompt="Now pay April's too.")
    assert made(session, order="o-7", memo="April rent") is None
