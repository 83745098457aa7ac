"""CrewAI: `supervise(supervisor, crew)`, or an agent, or one tool.

The run is the one that is open, or else a new one for each task. The checks are in the tools, since
CrewAI runs a tool whose hook has failed. At `stop`, the task raises CrewAI's `HookAborted`.
"""

import asyncio
import json
import threading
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

from leeway._call import Call, CallContext, Reply
from leeway._errors import InvalidCall, InvalidSetting, LoopBlocked, Refused
from leeway._io import BLOCKING, finish
from leeway._job import Ending, Job, done
from leeway._run import Run
from leeway._supervisor import Supervisor
from leeway._tool import Offer
from leeway._values import encode
from leeway.adapters import _bridge

__all__ = ["supervise"]

T = TypeVar("T", bound=Crew | BaseAgent | BaseTool)

_KEPT_TASKS = 4096

_ADDED_TOOLS = (
    "Delegate work to coworker",
    "delegate_work_to_coworker",
    "Ask question to coworker",
    "ask_question_to_coworker",
)


def supervise(supervisor: Supervisor, target: T) -> T:
    """Supervises the tools of a crew or an agent, or one tool, and returns it.

    The tools themselves are changed, since each task keeps its own list of its agent's tools.
    """
    if _before_model_call not in get_before_llm_call_hooks():
        register_before_llm_call_hook(_before_model_call)
    guards: dict[str, _Guard] = {}
    tools = {id(tool): tool for tool in _tools_of(target)}.values()
    supervisor._tools.refuse(_ADDED_TOOLS, "CrewAI adds it itself")
    supervisor._tools.adopt({tool.name: partial(_describe, tool) for tool in tools})
    for tool in tools:
        guards[tool.name] = _Guard(supervisor, tool, guards)
    return target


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
    id: str = field(default_factory=partial(_bridge.new_id, "crewai"))
    tries: int = 0
    stop: _bridge.Stop = field(default_factory=_bridge.Stop)
    lock: threading.Lock = field(default_factory=threading.Lock)
    seen: WeakKeyDictionary[Supervisor, tuple[int, str | None]] = field(
        default_factory=WeakKeyDictionary
    )
    """The try that each supervisor last saw, and where its open run stood before the first."""

    def catch_up(self, supervisor: Supervisor) -> None:
        run = supervisor._run_in_context()
        with self.lock:
            if supervisor not in self.seen:
                self.seen[supervisor] = (self.tries, run.checkpoint() if run else None)
                if run and self.started is not None and run._parent() is None:
                    run.new_task()
            tries, checkpoint = self.seen[supervisor]
            if tries != self.tries:
                if run:
                    _start_again(run, checkpoint)
                finish(_bridge.close(BLOCKING, supervisor, self.id))
                self.seen[supervisor] = (self.tries, checkpoint)


_tasks: dict[str | None, _Task] = {}


def _before_model_call(context: Any) -> None:
    """Only takes notes, since CrewAI swallows what a hook raises."""
    if context.executor is None:
        return
    key, started = get_current_task_id(), getattr(context.task, "start_time", None)
    task = _tasks.get(key)
    if context.iterations == 0:
        if task is None or started is None or task.started != started:
            task = _tasks[key] = _Task(started)
            for oldest in list(_tasks)[:-_KEPT_TASKS]:
                _tasks.pop(oldest, None)
        task.tries += 1
    try:
        if task:
            task.stop.raise_once()
    except LoopBlocked as stop:
        raise HookAborted(str(stop), source="leeway") from stop


def _start_again(run: Run, checkpoint: str | None) -> None:
    # Closing would give up on the calls of tasks that run beside this one.
    if all(effect.state != "running" for effect in run.effects()):
        run.close()
        run._checkpoint = checkpoint
        run.open()


class _Guard:
    """Takes the place of a tool's code."""

    def __init__(
        self, supervisor: Supervisor, tool: BaseTool, others: Mapping[str, "_Guard"]
    ) -> None:
        self._supervisor, self._tool, self._others = supervisor, tool, others
        code = tool.func if isinstance(tool, Tool) else tool._run
        self._code: Callable[..., Any] = getattr(code, "_leeway_unguarded", code)

        def run(*args: Any, **kwargs: Any) -> Any:
            named = dict(zip(tool.args_schema.model_fields, args, strict=False))
            return self._answer(Call(tool.name, named | kwargs))

        async def arun(*args: Any, **kwargs: Any) -> Any:
            return await asyncio.to_thread(run, *args, **kwargs)

        vars(run)["_leeway_unguarded"] = self._code
        # A cached result would hide a repeat from the loop checks and the journal.
        tool.cache_function = _never
        if isinstance(tool, Tool):
            tool.func = run
        members = {"_run": staticmethod(run), "_arun": staticmethod(arun), "__module__": __name__}
        object.__setattr__(tool, "__class__", type(type(tool).__name__, (type(tool),), members))

    def _answer(self, call: Call) -> Any:
        task = _tasks.setdefault(get_current_task_id(), _Task())
        task.catch_up(self._supervisor)
        try:
            reply = finish(self._call(task, call))
        except Exception as error:
            task.stop.note(error)
            # The text-parsing path runs a tool again if it raises.
            if isinstance(error, Refused) or _bridge.alarm_in(error):
                return _bridge.with_notes(error, str(error))
            raise
        task.stop.note(reply)
        result = reply.result
        if isinstance(result, ToolFailure):
            return result.model_copy(update={"message": reply._around(result.message)})
        return reply.text if reply._before or reply._after else result

    async def _call(self, task: _Task, call: Call) -> Reply:
        async with _bridge.holding(BLOCKING, self._supervisor, task.id) as held:
            return await held.call(call, partial(self._job, call))

    def _job(self, asked: Call, context: CallContext, given: dict[str, Any]) -> Job | None:
        if (context.tool, json.loads(encode(given))) == (
            asked.tool,
            json.loads(encode(asked.arguments)),
        ):
            return Job(partial(self._code, **asked.arguments), _read)
        guard = self if context.tool == asked.tool else self._others.get(context.tool)
        if guard is None:
            return None
        try:
            arguments = guard._tool.args_schema.model_validate(given).model_dump()
        except ValidationError as error:
            raise InvalidCall(f"`{context.tool}` was not run: {error}") from error
        return Job(partial(guard._code, **arguments), _read)


def _never(_arguments: Any = None, _result: Any = None) -> bool:
    return False


def _read(result: Any) -> Ending:
    return Ending("failed", result.message) if isinstance(result, ToolFailure) else done(result)


def _describe(tool: BaseTool) -> Offer:
    """CrewAI has converted a call's arguments before they come here."""
    return Offer(tool.description, tool.args_schema.model_json_schema(), convert=dict)
