"""CrewAI: `supervise(supervisor, crew)`, or an agent, or one tool.

The run is the one that is open, or else a new one for each task. The checks are in the tools, since
CrewAI runs a tool whose hook has failed. At `stop`, the task raises CrewAI's `HookAborted`.
"""

import asyncio
import json
import threading
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from crewai import Crew
from crewai.agents.agent_builder.base_agent import BaseAgent
from crewai.context import get_current_task_id
from crewai.hooks import HookAborted, get_before_llm_call_hooks, register_before_llm_call_hook
from crewai.tools import BaseTool
from crewai.tools.base_tool import Tool
from crewai.tools.tool_failure import ToolFailure
from pydantic import ValidationError

from leeway import (
    Call,
    InvalidCall,
    InvalidSetting,
    LoopBlocked,
    Paused,
    Refused,
    Reply,
    Run,
    RunClosed,
    Stopped,
    Supervisor,
    current_call,
)
from leeway.adapters import kit

__all__ = ["resume", "supervise"]

T = TypeVar("T", bound=Crew | BaseAgent | BaseTool)

_KEPT_TASKS = 4096

_ADDED_TOOLS = (
    "Delegate work to coworker",
    "delegate_work_to_coworker",
    "Ask question to coworker",
    "ask_question_to_coworker",
)


def supervise(supervisor: Supervisor, target: T, *, labels: kit.Labels = None) -> T:
    """Supervises the tools of a crew or an agent, or one tool, and returns it.

    The tools themselves are changed, since each task keeps its own list of its agent's tools.

    Args:
        labels: The run's labels, or a function that works them out from the running `Task`.
    """
    if _before_model_call not in get_before_llm_call_hooks():
        register_before_llm_call_hook(_before_model_call)
    guards: dict[str, _Guard] = {}
    tools = {id(tool): tool for tool in _tools_of(target)}.values()
    adapter = kit.Adapter(supervisor, labels=labels)
    adapter.cannot_supervise(_ADDED_TOOLS, "CrewAI adds it itself")
    adapter.offer({tool.name: partial(_describe, tool) for tool in tools})
    for tool in tools:
        guards[tool.name] = _Guard(adapter, tool, guards)
    return target


def resume(supervisor: Supervisor, target: Crew | BaseAgent | BaseTool) -> str | None:
    """Makes the calls that people have decided, and gives the news for the agent's next task.

    It gives None if nothing has been decided. The run must be open, and `target` supervised.
    """
    run = kit.open_run(supervisor)
    if run is None:
        raise InvalidSetting("`resume` needs the crew's run: use `with supervisor.run(id)`")
    adapter = kit.Adapter(supervisor)
    resumption = kit.run_sync(adapter.resumption(run.id, []))
    if resumption is None:
        return None
    guards = {tool.name: guard for tool in _tools_of(target) if (guard := _guard_of(tool))}
    for call in resumption.calls:
        if call.tool not in guards:
            raise InvalidSetting(
                f"a call to `{call.tool}` was decided, and `target` has no such supervised tool"
            )
    kit.run_sync(adapter.note_expiries(run.id))
    return resumption.report(guards[call.tool].make_again(call) for call in resumption.calls)


def _guard_of(tool: BaseTool) -> "_Guard | None":
    return getattr(tool._run, "_leeway_guard", None)


def _tools_of(target: object) -> list[BaseTool]:
    if isinstance(target, BaseTool):
        return [target]
    owners: list[Any] = [target]
    if isinstance(target, Crew):
        owners = [*target.agents, *target.tasks, *(task.agent for task in target.tasks)]
    elif not isinstance(target, BaseAgent):
        raise InvalidSetting("`supervise` takes a Crew, an Agent or a tool")
    return [tool for owner in owners if owner for tool in owner.tools or ()]


@dataclass
class _Task:
    """One kickoff's go at a task. A retry starts the model afresh, and is a new attempt."""

    started: object = None
    context: object = None
    """CrewAI's own task."""
    id: str = field(default_factory=lambda: f"crewai-{uuid.uuid4()}")
    tries: int = 0
    stop: kit.Stop = field(default_factory=kit.Stop)
    lock: threading.Lock = field(default_factory=threading.Lock)
    seen: WeakKeyDictionary[Supervisor, tuple[int, str | None]] = field(
        default_factory=WeakKeyDictionary
    )
    """The try that each supervisor last saw, and where its open run stood before the first."""

    def catch_up(self, adapter: kit.Adapter) -> None:
        supervisor = adapter.supervisor
        run = kit.open_run(supervisor)
        with self.lock:
            if supervisor not in self.seen:
                self.seen[supervisor] = (self.tries, run.checkpoint() if run else None)
                if run and self.started is not None and not _is_in_a_tool(run):
                    run.new_task()
            tries, checkpoint = self.seen[supervisor]
            if tries != self.tries:
                kit.run_sync(adapter.start_over(self.id, checkpoint))
                self.seen[supervisor] = (self.tries, checkpoint)


_tasks: dict[str | None, _Task] = {}


def _before_model_call(context: Any) -> None:
    """Takes notes, and ends a task that may not go on. CrewAI swallows any other error of a hook."""
    if context.executor is None:
        return
    key = get_current_task_id()
    started = getattr(context.task, "start_time", None)
    task = _tasks.get(key)
    if context.iterations == 0:
        if task is None or started is None or task.started != started:
            task = _tasks[key] = _Task(started, context.task)
            for oldest in list(_tasks)[:-_KEPT_TASKS]:
                _tasks.pop(oldest, None)
        task.tries += 1
    try:
        if task:
            task.stop.raise_once()
            _check_orders(task, context)
    except (LoopBlocked, Paused, Stopped) as stop:
        raise HookAborted(str(stop), source="leeway") from stop


def _check_orders(task: _Task, context: Any) -> None:
    """The hook is the whole process's, so only the tools tell whose orders hold."""
    owners = (context.agent, context.task)
    tools = [tool for owner in owners for tool in getattr(owner, "tools", None) or ()]
    guards = (_guard_of(tool) for tool in tools if isinstance(tool, BaseTool))
    for adapter in {guard.adapter for guard in guards if guard}:
        kit.run_sync(adapter.before_model(task.id, context=task.context))


def _is_in_a_tool(run: Run) -> bool:
    try:
        return current_call().run is run
    except RunClosed:
        return False


class _Guard:
    """Takes the place of a tool's code."""

    def __init__(
        self, adapter: kit.Adapter, tool: BaseTool, others: Mapping[str, "_Guard"]
    ) -> None:
        self.adapter = adapter
        self._tool = tool
        self._others = others
        code = tool.func if isinstance(tool, Tool) else tool._run
        self._code: Callable[..., Any] = getattr(code, "_leeway_unguarded", code)

        def run(*args: Any, **kwargs: Any) -> Any:
            named = dict(zip(tool.args_schema.model_fields, args, strict=False))
            return self._answer(Call(tool.name, named | kwargs))

        async def arun(*args: Any, **kwargs: Any) -> Any:
            return await asyncio.to_thread(run, *args, **kwargs)

        vars(run)["_leeway_unguarded"] = self._code
        vars(run)["_leeway_guard"] = self
        # A cached result would hide a repeat from the loop checks and the journal.
        tool.cache_function = _never
        if isinstance(tool, Tool):
            tool.func = run
        members = {"_run": staticmethod(run), "_arun": staticmethod(arun), "__module__": __name__}
        object.__setattr__(tool, "__class__", type(type(tool).__name__, (type(tool),), members))

    def make_again(self, call: Call) -> str:
        """Makes a recorded call outside any task, so the run keeps the labels that it has."""

        async def make() -> Reply:
            async with kit.Adapter(self.adapter.supervisor).hold("") as held:
                return await held.call(call, self._converted_job)

        try:
            return kit.run_sync(make()).text
        except Refused as refusal:
            return kit.Notes.on(refusal).around(str(refusal))

    def _answer(self, call: Call) -> Any:
        task = _tasks.setdefault(get_current_task_id(), _Task())
        task.catch_up(self.adapter)
        try:
            reply = kit.run_sync(self._call(task, call))
        except Exception as error:
            task.stop.note(error)
            notes = kit.Notes.on(error)
            # The text-parsing path runs a tool again if it raises.
            if isinstance(error, Refused) or notes.alarm or notes:
                return notes.around(str(error))
            raise
        task.stop.note(reply)
        result = reply.result
        notes = kit.Notes.on(reply)
        if isinstance(result, ToolFailure):
            return result.model_copy(update={"message": notes.around(result.message)})
        return reply.text if notes else result

    async def _call(self, task: _Task, call: Call) -> Reply:
        async with self.adapter.hold(task.id, context=task.context) as held:
            return await held.call(call, partial(self._job, call))

    def _job(self, asked: Call, tool: str, given: dict[str, Any]) -> kit.Job | None:
        if tool == asked.tool and _as_json(given) == _as_json(asked.arguments):
            return kit.Job(partial(self._code, **asked.arguments), _read)
        return self._converted_job(tool, given)

    def _converted_job(self, tool: str, given: dict[str, Any]) -> kit.Job | None:
        guard = self if tool == self._tool.name else self._others.get(tool)
        if guard is None:
            return None
        try:
            arguments = guard._tool.args_schema.model_validate(given).model_dump()
        except ValidationError as error:
            raise InvalidCall(f"`{tool}` was not run: {error}") from error
        return kit.Job(partial(guard._code, **arguments), _read)


def _as_json(arguments: Mapping[str, Any]) -> Any:
    return json.loads(kit.as_text(arguments))


def _never(_arguments: Any = None, _result: Any = None) -> bool:
    return False


def _read(result: Any) -> kit.Ending:
    if isinstance(result, ToolFailure):
        return kit.Ending("failed", result.message)
    return kit.Ending("done", result)


def _describe(tool: BaseTool) -> kit.Offer:
    """CrewAI has converted a call's arguments before they come here."""
    return kit.Offer(tool.description, tool.args_schema.model_json_schema(), convert=dict)
