"""The supervisor: a store, tools and policy, shared by any number of runs."""

import functools
import logging
import os
import threading
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, overload

from typing_extensions import Unpack

from leeway import _scope
from leeway._call import Call, CallContext, running_call
from leeway._errors import InvalidSetting, RunClosed
from leeway._io import ASYNC, BLOCKING, Io, finish, is_async
from leeway._job import Job
from leeway._ledgers import Ledgers
from leeway._middleware import Middleware
from leeway._records import Alarm
from leeway._registry import Registry
from leeway._run import Run
from leeway._settings import (
    Callables,
    Emulation,
    Interrupt,
    wire_embedder,
    wire_emulation,
    wire_interrupts,
)
from leeway._tool import Tool, ToolOptions
from leeway._verdict import Calibration, wire_calibration
from leeway._wire import root

F = TypeVar("F", bound=Callable[..., Any])


class Supervisor(Ledgers):
    """Opens runs, and answers their reviews. It is safe in threads, and after a fork.

    What is given here beats the `LEEWAY_*` variables, which beat `leeway.toml`.

    Args:
        store: `memory:`, `sqlite:///relative.db`, `sqlite:////absolute.db` or `postgres://…`.
        config: The configuration file, in place of `./leeway.toml`.
        interrupt_on: Which calls need approval, by name, pattern or `effect:KIND`.
        emulate: Which tools get made-up results, and do not run.
        middleware: The first is the outermost.
        loops: The `[loops]` table of `leeway.toml`.
        drift: Its `[drift]` table.
        advice: What else the model is told when it loops, by tool: a Mustache template.
        embedder: Compares goals and thoughts by meaning: a local model's name or folder, the
            `[embeddings]` table, a callable, or an OpenAI or Ollama client.
        embedding_model: The model that such a client is asked for.
        lease: Seconds for which a silent worker keeps a run.
        on_alarm: Is told of each alarm and its run, once for each level of one loop.
    """

    def __init__(
        self,
        store: str | None = None,
        *,
        config: str | os.PathLike[str] | None = None,
        interrupt_on: Mapping[str, bool | Interrupt] | None = None,
        emulate: Emulation | None = None,
        middleware: Sequence[Middleware] = (),
        loops: Mapping[str, Any] | None = None,
        drift: Calibration | Mapping[str, Any] | None = None,
        advice: Mapping[str, str] | None = None,
        embedder: Any = None,
        embedding_model: str | None = None,
        lease: float | None = None,
        on_alarm: Callable[[Alarm, Run], object] | None = None,
    ) -> None:
        if not all(isinstance(layer, Middleware) for layer in middleware):
            raise InvalidSetting("each item of `middleware` must be a `leeway.Middleware`")
        callables: Callables = {}
        embeddings = wire_embedder(embedder, embedding_model, callables)
        self._handle = root.make(
            "supervisor",
            callables,
            store=store,
            config=config,
            lease_secs=lease,
            loops=loops,
            drift=wire_calibration(drift),
            embeddings=embeddings,
            advice=dict(advice or {}),
            interrupt_on=wire_interrupts(interrupt_on or {}, callables),
            emulate=wire_emulation(emulate, callables),
            has_emulator="emulate" in callables,
            has_embedder="embed" in callables,
        )
        self._middleware, self._on_alarm = tuple(middleware), on_alarm
        self._tools = Registry(self._handle)
        self._entered: dict[Run, int] = {}

    def run(
        self,
        id: str | None = None,
        *,
        goal: str | None = None,
        checkpoint: str | None = None,
        wait: float = 0,
        wait_for_lease: float = 0,
    ) -> Run:
        """The run called `id`, which `with` opens or resumes. With no id, it is a new one.

        Args:
            goal: What the run is for.
            checkpoint: Says that the agent continues from the state saved with `Run.checkpoint`.
            wait: Seconds for which a call waits for a person, before it raises `NeedsReview`.
            wait_for_lease: Seconds to wait for another worker to let go, before `RunBusy`.
        """
        return Run(
            self,
            str(uuid.uuid4()) if id is None else id,
            goal=goal,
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
            raise InvalidSetting("`tool` takes a function; give a name as `name=`")
        tool = self._tools.add(name or function.__name__, function, options)

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            return await self._called(ASYNC, tool, function, args, kwargs)

        def call(*args: Any, **kwargs: Any) -> Any:
            return finish(self._called(BLOCKING, tool, function, args, kwargs))

        return functools.wraps(function)(call_async if is_async(function) else call)

    def declare(self, name: str, **options: Unpack[ToolOptions]) -> None:
        """Say what a tool does that a framework runs, and that you cannot decorate."""
        self._tools.add(name, None, options)

    def check_names(self) -> None:
        """Check that every tool which the settings name exists. Each call checks this too."""
        self._handle.ask("check_names")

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

    async def _called(
        self,
        io: Io,
        tool: Tool,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> Any:
        tool.check_is_still(self._tools[tool.name])
        context = running_call.get()
        is_own = context and context.run.supervisor is self and context.tool == tool.name
        if context and is_own and context._is_for_a_framework:
            context._is_for_a_framework = False
            try:
                return await io.invoke(functools.partial(function, *args, **kwargs))
            except Exception as error:
                context._raised = error
                raise
        run = self.current_run
        if run is None:
            raise RunClosed(
                f"`{tool.name}` was called outside a run: use `with supervisor.run(…)`,"
                " and `run.bind` for a function that another thread calls"
            )
        stored, ignored = tool.bind(*args, **kwargs)
        return (await run._call(io, Call(tool.name, stored), own=tool, ignored=ignored)).result

    def _tell(self, alarm: Alarm, run: Run) -> None:
        try:
            if self._on_alarm:
                self._on_alarm(alarm, run)
        except Exception:
            # It must not cost the caller the result of a call that has run.
            logging.getLogger("leeway").exception("`on_alarm` failed")

    def _compensation(self, context: CallContext) -> Job:
        return self._tools[context.tool].compensation(context)

    def _reconciliation(self, context: CallContext) -> Job:
        return self._tools[context.tool].reconciliation(context)
