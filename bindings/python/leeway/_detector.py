"""Loop detection alone, with no store."""

import functools
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, overload

from typing_extensions import Unpack

from leeway import _generated as wire
from leeway._answers import alarm_of
from leeway._errors import expect
from leeway._io import ASYNC, BLOCKING, Io, finish, is_async
from leeway._records import Alarm
from leeway._settings import Embedder, embedder_settings
from leeway._tables import LoopSettings
from leeway._values import described, encode_or_describe, encode_transcript
from leeway._wire import root

F = TypeVar("F", bound=Callable[..., Any])


class Detector:
    """Watches the steps of one run. A step costs the same however long the run is.

    Args:
        embedder: Compares thoughts by meaning: as for `Supervisor`. A thought is embedded
            when it is first compared. If that fails, it is compared by its words.
        embedding_model: The model that such a client is asked for.
        settings: The keys of the `[loops]` table of `leeway.toml`, such as `laps=3`,
            `patience_secs=600` or `signs={"cycle": False}`.
    """

    def __init__(
        self,
        *,
        embedder: Embedder | None = None,
        embedding_model: str | None = None,
        **settings: Unpack[LoopSettings],
    ) -> None:
        given = embedder_settings(embedder, embedding_model)
        self._handle = root.detector(
            settings=settings, embeddings=given.get("embeddings"), embedder=given.get("embedder")
        )
        self.last_alarm: Alarm | None = None
        """The alarm that the latest step raised, if it did."""

    def record(
        self,
        tool: str,
        arguments: Any = None,
        result: Any = "",
        *,
        thought: str = "",
        failed: bool = False,
        duration: float | None = None,
    ) -> Alarm | None:
        """Take a finished step. Its arguments and result may be any values.

        `duration` is the seconds that the call took. It tells a wait from a loop.
        """
        step: wire.GivenFinishedStep = {
            "tool": tool,
            "arguments": arguments or {},
            "result": result,
        }
        # Most steps have none of these, and sending them would add a twentieth to a check.
        if thought != "" or failed or duration is not None:
            step.update({"thought": thought, "failed": bool(failed), "duration": duration})
        self.last_alarm = alarm = alarm_of(self._handle.record(step=described(step)))
        return alarm

    def check(self, tool: str, arguments: Any = None) -> None:
        """Raise `LoopBlocked` if the call would only go on with a loop. Do not record that one."""
        self._handle.admit(tool=tool, arguments=encode_or_describe(arguments or {}))

    def inspect(self, transcript: Any) -> list[Alarm]:
        """The alarms in a list of messages, or a request body, of OpenAI or Anthropic.

        It neither uses nor changes what has been recorded.
        """
        alarms = self._handle.inspect(transcript=encode_transcript(transcript))
        return [alarm for it in alarms if (alarm := alarm_of(it))]

    def reset(self) -> None:
        """Forget the run so far, as when a person speaks or a new task begins."""
        self._handle.reset()
        self.last_alarm = None

    @property
    def stopped(self) -> Alarm | None:
        """The alarm that says to hand back to a person, until there is progress."""
        return alarm_of(self._handle.stopped())

    @overload
    def guard(self, function: F, /, *, name: str | None = None) -> F: ...

    @overload
    def guard(self, /, *, name: str | None = None) -> Callable[[F], F]: ...

    def guard(
        self, function: Callable[..., Any] | None = None, /, *, name: str | None = None
    ) -> Any:
        """Decorate a tool, sync or async, so that each call is checked, timed and recorded."""
        if function is None:
            return partial(self.guard, name=name)
        expect(Callable, function=function)
        expect(str, name=name)
        tool = name or function.__name__

        async def guarded(io: Io, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            values = {**{str(place): value for place, value in enumerate(args)}, **kwargs}
            self.check(tool, values)
            began = time.monotonic()
            try:
                result = await io.invoke(partial(function, *args, **kwargs))
            except Exception as error:
                text = f"{type(error).__name__}: {error}"
                self.record(tool, values, text, failed=True, duration=time.monotonic() - began)
                raise
            self.record(tool, values, result, duration=time.monotonic() - began)
            return result

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            return await guarded(ASYNC, args, kwargs)

        def call(*args: Any, **kwargs: Any) -> Any:
            return finish(guarded(BLOCKING, args, kwargs))

        return functools.wraps(function)(call_async if is_async(function) else call)
