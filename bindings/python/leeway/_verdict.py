"""What a drift check is given, what judges it, and what it gives back."""

from abc import abstractmethod
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import asdict
from functools import partial
from typing import Any, ParamSpec, cast

from typing_extensions import Unpack

from leeway import _generated as wire
from leeway._io import ASYNC
from leeway._records import CalibrationFields, Progress, Verdict
from leeway._tables import DriftSettings
from leeway._values import described
from leeway._wire import root

P = ParamSpec("P")

UNSTATED: Any = "unstated"
"""A distance that was left out. `PUBLISHED` takes it for 5, and the default for unknown."""


class Calibration(CalibrationFields):
    """The keys of the `[drift]` table of `leeway.toml`, such as `goal_min=0.6`, as attributes.

    It cannot be changed. Weights that do not sum to 1 raise `InvalidSetting`.
    """

    is_published: bool

    def __init__(self, **settings: Unpack[DriftSettings]) -> None:
        answer = root.calibration(settings=settings)
        vars(self).update(answer["calibration"], is_published=answer["is_published"])

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a calibration cannot be changed; use `replace`")

    def replace(self, **settings: Unpack[DriftSettings]) -> "Calibration":
        """A copy, with these settings changed."""
        return Calibration(**table_of(self) | settings)


def _typed_as(
    _check: Callable[P, Verdict],
) -> Callable[[Any], Callable[P, Coroutine[Any, Any, Verdict]]]:
    """Tells type checkers that an async twin takes what `_check` does."""
    return lambda twin: twin


class Checker:
    """A run, which checks against its goal, or a harness."""

    @abstractmethod
    def _open_handle(self) -> wire.RunHandle | wire.HarnessHandle: ...

    def check(
        self,
        goal: str,
        progress: Progress = "advancing",
        distance: float | None = UNSTATED,
        tokens: int | None = None,
        *,
        inferred: bool = False,
    ) -> Verdict:
        """Judge what the agent is working on, how it is getting on, and its distance from done.

        `progress` is `advancing`, `stuck` or `circling`. `distance` is from 0 to 10, or None.
        """
        check = wire_check(goal, progress, distance, tokens, inferred)
        return Verdict(**self._open_handle().check(check=check))

    @_typed_as(check)
    async def acheck(self, *args: Any, **kwargs: Any) -> Verdict:
        return await ASYNC.store(partial(self.check, *args, **kwargs))


def ground_score(phi: float) -> float:
    """1 / (1 + 4Φ): 1 on the original goal, and 0.2 as far from it as can be."""
    return root.ground_score(phi=phi)


def table_of(calibration: Calibration | DriftSettings) -> DriftSettings:
    if isinstance(calibration, Calibration):
        return cast(DriftSettings, asdict(calibration))
    return calibration


def wire_check(
    goal: object, progress: object, distance: object, tokens: object, inferred: bool = False
) -> wire.GivenCheck:
    counted = tokens if type(tokens) is int and 0 <= tokens < 2**64 else None
    # It is whatever a model said. Rust decides what of it can be read.
    check: wire.GivenCheck = {
        "goal": goal,
        "progress": progress,
        "distance": distance,
        "tokens": counted,
        "inferred": bool(inferred),
    }
    return described(check)


def state_of(step: object) -> tuple[Any, Any, Any]:
    """The `goal`, `progress` and `distance` of a mapping, or of an object that has them."""
    get: Any = step.get if isinstance(step, Mapping) else lambda *name: getattr(step, *name)
    return get("goal", ""), get("progress", "advancing"), get("distance", UNSTATED)


PUBLISHED = Calibration(rules="published")
"""The numbers and rules of laserbrain 0.4.1, faults included."""
