"""Drift checks as plain callables for a framework's own hooks. It needs no extra.

Each takes `extract`, which reads `(goal, progress, distance)` from what the framework gives. By
default those are its keys or attributes. Checks go to `harness`; or else to the run of the enclosing
`with supervisor.run(…)`; or else to a harness of the callable's own, which serves one task.
"""

import functools
import logging
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar, overload

from leeway import Harness, Session, Supervisor, Verdict
from leeway.adapters import kit

F = TypeVar("F", bound=Callable[..., Any])
Extract = Callable[[Any], tuple[Any, Any, Any]]
Listener = Callable[[Verdict, Any], object]

STATE_KEY = "leeway"
_STATE = ("goal", "progress", "distance")
_log = logging.getLogger("leeway")


class Checker:
    """Call it with each step's output, for the verdict."""

    def __init__(self, extract: Extract | None, harness: Harness | None) -> None:
        self._extract = extract
        self._given = harness

    def __call__(self, output: Any) -> Verdict:
        if self._extract:
            return self.harness.check(*self._extract(output))
        if not isinstance(output, Mapping):
            output = {name: getattr(output, name) for name in _STATE if hasattr(output, name)}
        said = {name: output[name] for name in _STATE if name in output}
        return self.harness.check(said.pop("goal", ""), **said)

    @property
    def harness(self) -> Harness:
        """Where a check would go, if it were made here."""
        run = kit.open_run()
        return self._given or (run.harness() if run else self._own)

    @functools.cached_property
    def _own(self) -> Harness:
        return Harness()


def middleware(extract: Extract | None = None, harness: Harness | None = None) -> Checker:
    """A check for any loop or framework: `verdict = check(output)`."""
    return Checker(extract, harness)


@overload
def guard(
    function: F,
    /,
    *,
    extract: Extract | None = None,
    harness: Harness | None = None,
    on_return: Listener | None = None,
) -> F: ...


@overload
def guard(
    *,
    extract: Extract | None = None,
    harness: Harness | None = None,
    on_return: Listener | None = None,
) -> Callable[[F], F]: ...


def guard(
    function: Callable[..., Any] | None = None,
    /,
    *,
    extract: Extract | None = None,
    harness: Harness | None = None,
    on_return: Listener | None = None,
) -> Any:
    """Decorate a step, sync or async, so that its result is checked.

    A dict gets the verdict under `"leeway"`. On drift, `on_return(verdict, result)` is called.
    """
    if function is None:
        return partial(guard, extract=extract, harness=harness, on_return=on_return)
    check = Checker(extract, harness)

    async def guarded(*args: Any, **kwargs: Any) -> Any:
        result = await kit.invoke(partial(function, *args, **kwargs))
        verdict = await kit.invoke(partial(check, result))
        if isinstance(result, dict):
            result[STATE_KEY] = verdict
        if verdict.drifting and on_return:
            await kit.invoke(partial(on_return, verdict, result))
        return result

    def step(*args: Any, **kwargs: Any) -> Any:
        return kit.run_sync(guarded(*args, **kwargs))

    return functools.wraps(function)(guarded if kit.is_async(function) else step)


def langgraph_node(
    extract: Extract | None = None, harness: Harness | None = None, state_key: str = STATE_KEY
) -> Callable[[Any], dict[str, Verdict]]:
    """A LangGraph node that writes the verdict into the state, for a conditional edge to read."""
    check = Checker(extract, harness)
    return lambda state: {state_key: check(state)}


def crewai_step_callback(
    extract: Extract, harness: Harness | None = None, on_return: Listener | None = None
) -> Callable[[Any], Verdict | None]:
    """A `step_callback` for CrewAI. Drift goes to `on_return(verdict, step)`, or else is logged.

    CrewAI's steps are of several types, so one on which `extract` raises is passed over.
    """
    check = Checker(extract, harness)

    def callback(step: Any) -> Verdict | None:
        try:
            state = extract(step)
        except Exception:  # noqa: BLE001 (it is logged)
            _log.debug("no state in a step of type %s", type(step).__name__, exc_info=True)
            return None
        verdict = check.harness.check(*state)
        if verdict.drifting and on_return:
            on_return(verdict, step)
        elif verdict.drifting:
            _log.warning("%s: %r", verdict.reason, verdict.why)
        return verdict

    return callback


def from_claude_code(event: Mapping[str, Any], store: str | Supervisor | None = None) -> str | None:
    """Feed a hook's payload to its session, and return any note for the agent."""
    return Session(event["session_id"], store=store).feed(event)


def from_openai_agents(
    run_id: str,
    name: str,
    arguments: object,
    error: object = None,
    *,
    output: object = None,
    store: str | Supervisor | None = None,
) -> str | None:
    """Feed a finished tool call to the session `run_id`, and return any note for the agent."""
    event = {"name": name, "arguments": arguments, "output": output, "error": error and str(error)}
    return Session(run_id, store=store).feed(event)
