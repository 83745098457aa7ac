"""Several agents that take turns on one goal."""

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any, cast

from typing_extensions import Self

from leeway import _generated as wire
from leeway._errors import expect
from leeway._harness import Harness
from leeway._io import ASYNC, BLOCKING, Io, finish
from leeway._values import described, encode_or_describe
from leeway._verdict import Calibration, table_of
from leeway._wire import root

Record = dict[str, Any]
Member = Callable[[Record, list[Record], str | None], Any]

PRESETS: dict[str, list[Record]] = {it["name"]: [*map(dict, it["roles"])] for it in root.presets()}
"""The roles of each named team."""


class Team:
    """Lets roles speak in turn, and calls them back when they echo, stall or leave the goal.

    Args:
        roles: The name of a preset, or for each role its `role` (a name), and perhaps `recurse`
            (`deep`, `balanced` or `tight`), `modes` (the reasons it acts on) and `return` (its note).
        goal: The shared goal.
        calibration: In place of that of `harness`.
        harness: Keeps the turns in its run's ledger, and lends its similarity or embedder.
    """

    def __init__(
        self,
        roles: str | Sequence[Mapping[str, Any]],
        goal: str,
        *,
        calibration: Calibration | None = None,
        harness: Harness | None = None,
    ) -> None:
        expect(Harness, harness=harness)
        self._harness = harness or Harness()
        self._state: Record = root.team(
            preset=roles if isinstance(roles, str) else None,
            roles=[] if isinstance(roles, str) else cast(Sequence[wire.GivenRole], roles),
            goal=encode_or_describe(goal or ""),
            calibration=table_of(self._harness.calibration if calibration is None else calibration),
        )

    @classmethod
    def restore(cls, snapshot: Mapping[str, Any], *, harness: Harness | None = None) -> Self:
        """Carry on from `snapshot()`, with the same goal, dialogue, calibration and next speaker."""
        team = cls.__new__(cls)
        expect(Harness, harness=harness)
        # A damaged snapshot is refused now, and not at the first turn.
        root.speaker(snapshot=snapshot)
        team._harness = harness or Harness()
        team._state = copy.deepcopy(dict(snapshot))
        return team

    def snapshot(self) -> Record:
        """All of its state, as values that JSON can hold."""
        return copy.deepcopy(self._state)

    @property
    def goal(self) -> str:
        return str(self._state["goal"])

    @property
    def calibration(self) -> Calibration:
        return Calibration(**self._state["calibration"])

    def run(
        self,
        agent: Member,
        max_turns: int = 12,
        on_return: Callable[[str, Record], Any] | None = None,
        verbose: bool = False,
    ) -> list[Record]:
        """Call `agent(role, history, injected)` until a distance is 0, and return the turns.

        It returns `(position, distance)`, or `(position, distance, goal)` to restate the goal.
        `injected` is the note of a role that has just called the team back, or None.
        """
        return finish(self._talk(BLOCKING, agent, max_turns, on_return, verbose))

    async def arun(
        self,
        agent: Member,
        max_turns: int = 12,
        on_return: Callable[[str, Record], Any] | None = None,
        verbose: bool = False,
    ) -> list[Record]:
        return await self._talk(ASYNC, agent, max_turns, on_return, verbose)

    async def _talk(
        self,
        io: Io,
        agent: Member,
        max_turns: int,
        on_return: Callable[[str, Record], Any] | None,
        verbose: bool,
    ) -> list[Record]:
        expect(Callable, agent=agent, on_return=on_return)
        expect(Integral, max_turns=max_turns)
        turns: list[Record] = []
        for _ in range(max_turns):
            speaker = root.speaker(snapshot=self._state)
            speak = partial(agent, dict(speaker["role"]), turns, speaker["note"])
            position, distance, *goal = await io.invoke(speak)
            said: wire.GivenPosition = {
                "position": position,
                "distance": distance,
                "goal": next(iter(goal), None),
            }
            taken = await io.store(
                partial(self._harness._handle.team_turn, team=self._state, said=described(said))
            )
            self._state = taken["team"]
            turn: Record = dict(taken["turn"])
            turns.append(turn)
            if verbose:
                print(taken["line"])
            if turn["return"] is not None and on_return:
                await io.invoke(partial(on_return, turn["return"], turn))
            if taken["resolves"]:
                break
        return turns
