"""A wrong setting or argument gives an error that names it, in plain words."""

import inspect
import re

import leeway
import pytest
from leeway import _tables

VALUES = [0, 2.5, [7], {7: 7}, "x", float("nan")]
JARGON = re.compile(r"invalid (type|value|length)|non-?zero|\b[uf](8|32|64|size)\b|struct |variant")

# An error may name the table that an argument stands for, or the item of a list.
ALSO = {"embedder": "(embedder|embeddings)", "reviews": "reviews?"}

# Data of a model's or a tool's, of which any value is read, and flags that count as true or false.
TAKES_ANYTHING = {
    "Detector.record": "tool arguments result thought failed",
    "Detector.check": "tool arguments",
    "Harness": "goal",
    "Harness.check": "goal progress distance tokens inferred",
    "Harness.set_goal": "goal",
    "Harness.sub": "goal distance",
    "Observer": "distance",
    "Observer.record": "tool arguments ok result",
    "Run.call": "id",
    "Run.call_model": "body",
    "Run.check": "goal progress distance tokens inferred",
    "Run.person_spoke": "message_id",
    "Run.set_goal": "goal",
    "Run.start_turn": "thought",
    "Session": "goal",
    "Session.check": "goal progress distance",
    "Session.feed": "event",
    "Session.prompt": "text",
    "Session.set_goal": "goal",
    "Session.tool": "name ok result",
    "Supervisor.resolve": "result",
    "Supervisor.run": "goal",
    "Team": "goal",
    "Team.run": "verbose",
}

# What each needs besides the argument that is being tried.
USUAL = {
    "agent": lambda *_: ("agreed", 0),
    "annotations": {},
    "arguments": {},
    "body": {},
    "call": leeway.Call("pay"),
    "call_ids": [],
    "calls": [],
    "decisions": [{"type": "approve"}],
    "event": {},
    "function": len,
    "goal": "pay the invoices",
    "id": "another",
    "key": "0" * 32,
    "limit": 1,
    "max_tokens": 100,
    "message": "no",
    "method": "GET",
    "name": "pay",
    "operation": {},
    "order": 1,
    "path": "audit.jsonl",
    "phi": 0.5,
    "resolution": "new",
    "review": "march:1",
    "reviews": ["march:1"],
    "roles": "deep-search",
    "run": "march",
    "send": repr,
    "snapshot": None,
    "step": lambda _: {"goal": "pay the invoices", "done": True},
    "template": "",
    "text": "pay",
    "tool": "pay",
    "transcript": [],
}

# What some need too, although it has a default.
ALSO_GIVEN = {
    "Supervisor.erase": {"run": "march"},
    "Supervisor.key_id": {"tool": "book"},
    "Supervisor.pause": {"run": "march"},
    "Supervisor.resume": {"run": "march"},
    "Supervisor.stop": {"run": "march"},
    "Supervisor.tell": {"run": "march", "text": "hello"},
    "Supervisor.wait_for_decisions": {"reviews": [], "timeout": 0},
}


def public_callables():
    """By name, all that is public, is not async and takes arguments."""
    classes = [
        "Supervisor",
        "Run",
        "Detector",
        "Harness",
        "Observer",
        "Session",
        "Team",
        "Inference",
    ]
    makers = [
        "Supervisor",
        "Detector",
        "Harness",
        "Observer",
        "Session",
        "Team",
        "Retry",
        "CallLimit",
    ]
    functions = [it for it in leeway.__all__ if inspect.isfunction(getattr(leeway, it))]
    found = {name: getattr(leeway, name) for name in makers + functions}
    for kind in classes:
        for name, method in inspect.getmembers(getattr(leeway, kind), inspect.isroutine):
            if not name.startswith("_") and not inspect.iscoroutinefunction(method):
                found[f"{kind}.{name}"] = method
    return found


def parameters_of(function):
    every = inspect.signature(function).parameters.values()
    return [it for it in every if it.name != "self" and it.kind is not it.VAR_KEYWORD]


def check_errors(name, attempt, takes_anything=False):
    refused = 0
    for value in VALUES:
        try:
            attempt(value)
        except leeway.LeewayError as error:
            refused += 1
            assert not JARGON.search(str(error)), value
            # Text may be of the right type, and name a file, a run or a tool that does not exist.
            # A refusal is about a call or a decision, and is worded for its reader.
            if value != "x" and not isinstance(error, leeway.Refused | leeway.DecisionError):
                assert re.search(rf"`([\w.\[\]]+\.)?{ALSO.get(name, name)}\b", str(error)), value
    assert refused or takes_anything


@pytest.fixture
def objects():
    supervisor = leeway.Supervisor("memory:", interrupt_on={"refund": True})
    supervisor.tool(lambda **_: "paid", name="pay")
    supervisor.tool(lambda **_: "refunded", name="refund")
    supervisor.declare("book", **SCOPED)
    with supervisor.run("march") as run:
        run.request_approvals([leeway.Call("refund")])
        yield {
            "Supervisor": supervisor,
            "Run": run,
            "Detector": leeway.Detector(),
            "Harness": leeway.Harness("pay the invoices"),
            "Observer": leeway.Observer("pay the invoices"),
            "Session": leeway.Session("chat", store=supervisor),
            "Team": leeway.Team("deep-search", "pay the invoices"),
            "Inference": leeway.Inference,
        }


@pytest.mark.parametrize(
    ("path", "name"),
    [(path, it.name) for path, found in public_callables().items() for it in parameters_of(found)],
)
def test_a_wrong_argument_is_named(objects, path, name):
    owner, _, member = path.rpartition(".")
    function = getattr(objects[owner] if owner else leeway, member)
    usual = USUAL | {"snapshot": objects["Team"].snapshot()}

    def attempt(value):
        needed = [
            it for it in parameters_of(function) if it.default is it.empty or it.name == "function"
        ]
        given = (
            {it.name: usual[it.name] for it in needed} | ALSO_GIVEN.get(path, {}) | {name: value}
        )
        if member in ("tool", "guard") and "function" in given:
            function(given.pop("function"), **given)
        elif path == "Supervisor.run":
            function(**given).open().close()
        else:
            function(**given)

    check_errors(name, attempt, name in TAKES_ANYTHING.get(path, "").split())


def supervisor_with(**settings):
    return leeway.Supervisor("memory:", **settings)


MODEL = {"api": "openai", "name": "any", "url": "http://127.0.0.1:9"}
SCOPED = {"effect": "irreversible", "scope": "store"}
RULE = {"name": "any", "tool": "pay", "then": "ask"}
TABLES = [
    (leeway.Rule, lambda table: supervisor_with(rules=[RULE | table])),
    (leeway.Limit, lambda table: supervisor_with(limits=[RULE | {"sum": "1", "max": 1} | table])),
    (leeway.ApprovalSettings, lambda table: supervisor_with(approvals=table)),
    (leeway.PrivacySettings, lambda table: supervisor_with(privacy=table)),
    (leeway.LoopSettings, lambda table: leeway.Detector(**table)),
    (leeway.LoopSettings, lambda table: supervisor_with(loops=table)),
    (_tables.DoomLoop, lambda table: leeway.Detector(doom_loop=table)),
    (_tables.Signs, lambda table: leeway.Detector(signs=table)),
    (_tables.ToolSettings, lambda table: leeway.Detector(tools={"search": table})),
    (leeway.DriftSettings, lambda table: leeway.Calibration(**table)),
    (leeway.DriftSettings, lambda table: supervisor_with(drift=table)),
    (
        _tables.EmbeddingSettings,
        lambda table: supervisor_with(embedder={"url": MODEL["url"], "model": "any"} | table),
    ),
    (
        _tables.ModelSettings,
        lambda table: supervisor_with(emulate=leeway.Emulation(model=MODEL | table)),
    ),
    (leeway.Emulation, lambda table: supervisor_with(emulate=leeway.Emulation(**table))),
    (leeway.Interrupt, lambda table: supervisor_with(interrupt_on={"pay": table})),
    (leeway.ToolOptions, lambda table: supervisor_with().declare("pay", **SCOPED | table)),
]


@pytest.mark.parametrize(
    ("use", "name"),
    [
        pytest.param(use, name, id=f"{table.__name__}.{name}")
        for table, use in TABLES
        for name in table.__annotations__
    ],
)
def test_a_wrong_setting_is_named(use, name):
    check_errors(name, lambda value: use({name: value}))


def test_an_error_has_the_path_as_it_was_written_and_never_the_value():
    with pytest.raises(leeway.InvalidSetting, match=r"^`loops\.laps` must be a whole") as raised:
        supervisor_with(loops={"laps": "hunter2"})
    assert "hunter2" not in str(raised.value)
    with pytest.raises(leeway.InvalidSetting, match=r"^`lap` is unknown.*Did you mean `laps`"):
        leeway.Detector(lap=2)
