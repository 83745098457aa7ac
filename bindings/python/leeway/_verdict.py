"""What a drift check is given, what judges it, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from leeway._values import Json, encode_or_describe
from leeway._wire import Handle, members, root

Progress = Literal["advancing", "stuck", "circling"]

UNSTATED: Any = "unstated"
"""A distance that was left out. `PUBLISHED` takes it for 5, and the default for unknown."""


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """Whether an agent is holding to its goal."""

    drifting: bool
    """Whether to step in. A stall or a self-report is only a warning the first time."""
    reason: str
    """`grounded`, `advancing`, `goal-drift`, `stalled`, `self-report:…` or `ungrammatical`."""
    phi: float
    """The displacement from the ground, from 0 to 1."""
    ground_score: float
    advice: str
    """What the model is told."""
    why: str
    """The evidence, in words."""
    inferred: bool
    """Whether an observer gave the state, which makes `phi` a lower bound."""
    fallback: str | None
    """Why word overlap was used in place of the similarity or the embeddings."""


class Calibration:
    """The keys of the `[drift]` table of `leeway.toml`, such as `goal_min=0.6`, as attributes.

    It cannot be changed. Weights that do not sum to 1 raise `InvalidSetting`.
    """

    is_published: bool
    _settings: dict[str, Any]

    def __init__(self, **settings: Any) -> None:
        every, is_published = drift_function("calibration", members(**settings))[0]
        vars(self).update(every, _settings=every, is_published=is_published)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"a calibration has no `{name}`")

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a calibration cannot be changed; use `replace`")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Calibration) and self._settings == other._settings

    def __hash__(self) -> int:
        return hash(frozenset(self._settings.items()))

    def __repr__(self) -> str:
        return f"Calibration({', '.join(f'{k}={v!r}' for k, v in self._settings.items())})"

    def replace(self, **settings: Any) -> "Calibration":
        """A copy, with these settings changed."""
        return Calibration(**self._settings | settings)


def ground_score(phi: float) -> float:
    """1 / (1 + 4Φ): 1 on the ground, and 0.2 as far from it as can be."""
    score: float = drift_function("ground_score", members(phi=phi))[0]
    return score


def drift_function(name: str, parameters: Json) -> tuple[Any, Handle | None]:
    return root.send("drift", members(**{name: parameters}))


def wire_calibration(calibration: Calibration | Mapping[str, Any] | None) -> dict[str, Any] | None:
    if isinstance(calibration, Calibration):
        return calibration._settings
    return None if calibration is None else dict(calibration)


def spelled(**state: object) -> Json:
    """Whatever a model said. Rust decides what of it can be read."""
    return members(**{name: encode_or_describe(value) for name, value in state.items()})


def wire_check(
    goal: object, progress: object, distance: object, tokens: object, inferred: bool = False
) -> Json:
    counted = tokens if type(tokens) is int and 0 <= tokens < 2**64 else None
    return spelled(
        goal=goal, progress=progress, distance=distance, tokens=counted, inferred=bool(inferred)
    )


def state_of(step: object) -> tuple[Any, Any, Any]:
    """The `goal`, `progress` and `distance` of a mapping, or of an object that has them."""
    get: Any = step.get if isinstance(step, Mapping) else lambda *name: getattr(step, *name)
    return get("goal", ""), get("progress", "advancing"), get("distance", UNSTATED)


PUBLISHED = Calibration(rules="published")
"""The numbers and rules of laserbrain 0.4.1, faults included."""
