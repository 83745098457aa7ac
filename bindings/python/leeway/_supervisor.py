"""The supervisor, its runs and their calls' contexts: the public classes that refer to each other."""

from __future__ import annotations

import functools
import inspect
import os
import threading
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, overload

from typing_extensions import Self, Unpack

from leeway import _generated as wire
from leeway import _scope
from leeway._base_run import BaseRun
from leeway._base_supervisor import BaseSupervisor, Layer
from leeway._call import Call, Reply, RunningCall, running_call
from leeway._delivery import Delivery, adeliver, deliver
from leeway._errors import InvalidSetting, RunClosed, expect
from leeway._harness import Harness, Similarity
from leeway._io import ASYNC, BLOCKING, Io, finish, is_async
from leeway._judging import Judging, judge_settings
from leeway._records import Alarm
from leeway._settings import (
    Embedder,
    Emulation,
    Interrupt,
    embedder_settings,
    emulation_settings,
    interrupt_settings,
    rule_settings,
)
from leeway._tables import (
    ApprovalSettings,
    DriftSettings,
    JudgeSettings,
    Limit,
    LoopSettings,
    PrivacySettings,
    Rule,
)
from leeway._tool import Tool, ToolOptions
from leeway._verdict import Calibration, table_of
from leeway._wire import root

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(kw_only=True, eq=False)
class CallContext(RunningCall):
    """What a running tool, or one of its hooks, was asked to do. `current_call` gives it."""

    run: Run


def current_call() -> CallContext:
    """The call that the running tool or hook is carrying out."""
    context = running_call.get()
    if not isinstance(context, CallContext):
        raise RunClosed("current_call() works only inside a supervised tool or one of its hooks")
    return context


class Run(BaseRun):
    """One attempt at a task. `Supervisor.run` gives one, to use in `with` or `async with`.

    It may be called from many threads and tasks at once. Each method that can wait has an async
    twin, whose name starts with `a`.
    """

    supervisor: Supervisor
    _context_class: type[RunningCall] = CallContext

    def __enter__(self) -> Self:
        return self.open()._enter()

    def __exit__(self, *_: object) -> None:
        self._leave().close()

    async def __aenter__(self) -> Self:
        return (await self.aopen())._enter()

    async def __aexit__(self, *_: object) -> None:
        await self._leave().aclose()

    def set_goal(self, goal: str) -> None:
        """Change the original goal, at a person's request. Never let the agent call this."""
        self.harness().set_goal(goal)

    def harness(
        self, *, calibration: Calibration | None = None, similarity: Similarity | None = None
    ) -> Harness:
        """The harness of the run's goal, for subgoals, automatic correction and reports."""
        harness = Harness.__new__(Harness)
        harness._attach(self, calibration, similarity, has_inbox=True)
        return harness

    def _enter(self) -> Self:
        _scope.enter(self._own_scope)
        self.supervisor._entered[self] = threading.get_ident()
        return self

    def _leave(self) -> Self:
        _scope.leave(self._own_scope)
        self.supervisor._entered.pop(self, None)
        return self


class Supervisor(BaseSupervisor):
    """Opens runs, and answers their reviews. It is safe in threads, and after a fork.

    What is given here beats the `LEEWAY_*` variables, which beat `leeway.toml`.

    Args:
        store: A URL, such as `sqlite:///relative.db`, `postgres://…`, `s3://…` or `memory:`.
        config: The configuration file, in place of `./leeway.toml`.
        interrupt_on: Which calls need approval, by name, pattern or `effect:KIND`.
        presets: Ready-made rules, such as `"coding"`.
        rules: Which calls are denied or need approval, beside the `[[rules]]` of `leeway.toml`.
        limits: Caps over all runs, beside its `[[limits]]`.
        roles: The people of each role, beside those that it names.
        observe_only: Whether rules and limits only record what they would do.
        approvals: Its `[approvals]` table.
        privacy: Its `[privacy]` table.
        emulate: Which tools get made-up results, and do not run.
        middleware: The first is the outermost.
        loops: The `[loops]` table of `leeway.toml`.
        drift: Its `[drift]` table.
        advice: What else the model is told when it loops, by tool: a Mustache template.
        embedder: Compares goals and thoughts by meaning: a local model's name or folder, the
            `[embeddings]` table, a callable, or an OpenAI or Ollama client.
        embedding_model: The model that such a client is asked for.
        judge: The `[judge]` table, or a callable that puts messages to a model and returns its reply.
            Such a callable may also be the table's `model`.
        lease: Seconds for which a silent worker keeps a run.
        on_alarm: Is told of each alarm and its run, once for each level of one loop.
    """

    def __init__(
        self,
        store: str | None = None,
        *,
        config: str | os.PathLike[str] | None = None,
        interrupt_on: Mapping[str, bool | Interrupt] | None = None,
        presets: Sequence[Literal["coding"]] | None = None,
        rules: Sequence[Rule] | None = None,
        limits: Sequence[Limit] | None = None,
        roles: Mapping[str, Sequence[str]] | None = None,
        observe_only: bool | None = None,
        approvals: ApprovalSettings | None = None,
        privacy: PrivacySettings | None = None,
        emulate: Emulation | None = None,
        middleware: Sequence[Layer] = (),
        loops: LoopSettings | None = None,
        drift: Calibration | DriftSettings | None = None,
        advice: Mapping[str, str] | None = None,
        embedder: Embedder | None = None,
        embedding_model: str | None = None,
        judge: JudgeSettings | Judging | None = None,
        lease: float | None = None,
        on_alarm: Callable[[Alarm, Run], object] | None = None,
    ) -> None:
        expect(Iterable, middleware=middleware)
        expect(Callable, on_alarm=on_alarm)
        if not all(inspect.ismethod(getattr(layer, "_around_tool", None)) for layer in middleware):
            raise InvalidSetting("each item of `middleware` must be a `leeway.Middleware`")
        settings: wire.GivenSupervisorSettings = {
            "store": store,
            "config": config,
            "lease": lease,
            "loops": loops,
            "drift": None if drift is None else table_of(drift),
            "advice": {} if advice is None else advice,
            "roles": {} if roles is None else roles,
            "presets": [] if presets is None else presets,
            "observe_only": observe_only,
            "approvals": approvals,
            "privacy": privacy,
            **rule_settings(rules, limits),
            **interrupt_settings(interrupt_on),
            **emulation_settings(emulate),
            **judge_settings(judge),
            **embedder_settings(embedder, embedding_model),
        }
        super().__init__(root.supervisor(settings=settings), middleware, on_alarm)
        self._entered: dict[Run, int] = {}

    def run(
        self,
        id: str | None = None,
        *,
        goal: str | None = None,
        labels: Mapping[str, str] | None = None,
        checkpoint: str | None = None,
        wait: float = 0,
        wait_for_lease: float = 0,
    ) -> Run:
        """The run called `id`, which `with` opens or resumes. With no id, it is a new one.

        Args:
            goal: What the run is for.
            labels: What it is about, such as its tenant. Scopes, rules, limits and orders go by
                these. It keeps them when it is opened again.
            checkpoint: Says that the agent continues from the state saved with `Run.checkpoint`.
            wait: Seconds for which a call waits for a person, before `NeedsReview` or `Paused`.
            wait_for_lease: Seconds to wait for another worker to let go, before `RunBusy`.
        """
        return Run(
            self,
            str(uuid.uuid4()) if id is None else id,
            goal=goal,
            labels=labels,
            checkpoint=checkpoint,
            wait=wait,
            wait_for_lease=wait_for_lease,
        )

    @overload
    def tool(
        self, function: F, /, *, name: str | None = None, **options: Unpack[ToolOptions]
    ) -> F: ...

    @overload
    def tool(
        self, /, *, name: str | None = None, **options: Unpack[ToolOptions]
    ) -> Callable[[F], F]: ...

    def tool(
        self,
        function: Callable[..., Any] | None = None,
        /,
        *,
        name: str | None = None,
        **options: Unpack[ToolOptions],
    ) -> Any:
        """Decorate a function, sync or async, so that each call to it is supervised.

        It keeps its signature, docstring and exceptions. A call that does not run raises `Refused`.
        """
        if function is None:
            return functools.partial(self.tool, name=name, **options)
        if not callable(function):
            raise InvalidSetting("`function` must be a function; give a name as `name=`")
        tool = self._tools.add(name or function.__name__, function, options)

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            if context := self._begun_by_an_adapter(tool):
                return await _for_framework(
                    ASYNC, context, functools.partial(function, *args, **kwargs)
                )
            return (await adeliver(functools.partial(self._called, tool, args, kwargs))).result

        def call(*args: Any, **kwargs: Any) -> Any:
            if context := self._begun_by_an_adapter(tool):
                return finish(
                    _for_framework(BLOCKING, context, functools.partial(function, *args, **kwargs))
                )
            return deliver(functools.partial(self._called, tool, args, kwargs)).result

        return functools.wraps(function)(call_async if is_async(function) else call)

    def declare(self, name: str, **options: Unpack[ToolOptions]) -> None:
        """Say what a tool does that a framework runs, and that you cannot decorate."""
        self._tools.add(name, None, options)

    def check_names(self) -> None:
        """Check that every tool which the settings name exists. Each call checks this too."""
        self._handle.check_names()

    @property
    def current_run(self) -> Run | None:
        """The run that a decorated tool would belong to, if it were called here."""
        if run := self._run_in_context():
            return run
        # A new thread inherits no context, but with one run open there is no doubt.
        entered = list(self._entered.items())
        is_plain = len(entered) == 1 and entered[0][1] != threading.get_ident()
        return entered[0][0] if is_plain else None

    def _run_in_context(self) -> Run | None:
        """An adapter has a run of its own to fall back on, so it never takes another thread's."""
        scope = _scope.innermost(lambda run: run.supervisor is self)
        return scope.run if scope else None

    def _begun_by_an_adapter(self, tool: Tool) -> CallContext | None:
        """Raises unless `tool` may run. Gives the call, if a framework has come to its function."""
        tool.check_is_still(self._tools[tool.name])
        context = running_call.get()
        if not isinstance(context, CallContext) or not context._is_for_a_framework:
            return None
        return context if context.run.supervisor is self and context.tool == tool.name else None

    async def _called(
        self, tool: Tool, args: tuple[Any, ...], kwargs: dict[str, Any], delivery: Delivery
    ) -> Reply:
        run = self.current_run
        if run is None:
            raise RunClosed(
                f"`{tool.name}` was called outside a run: use `with supervisor.run(…)`,"
                " and `run.bind` for a function that another thread calls"
            )
        stored, ignored = tool.bind(*args, **kwargs)
        return await run._call(Call(tool.name, stored), delivery, own=tool, ignored=ignored)


async def _for_framework(io: Io, context: CallContext, function: Callable[[], Any]) -> Any:
    context._is_for_a_framework = False
    try:
        return await io.invoke(function)
    except Exception as error:
        context._raised = error
        raise
