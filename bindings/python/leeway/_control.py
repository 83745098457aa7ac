"""What an operator can do to runs: pause, stop, tell and erase them, and release their keys."""

from collections.abc import Mapping

from leeway import _generated as wire
from leeway._answers import dated
from leeway._ledgers import name_or_login
from leeway._records import Effect, Order


class Control:
    """An order is for one `run`, for the runs with one `label`, or for `all`.

    It holds from their next call, in every process on the store. Each method takes `by` and `why`,
    for the ledger. `by` defaults to the user's login.
    """

    _handle: wire.SupervisorHandle

    def pause(
        self,
        run: str | None = None,
        *,
        label: Mapping[str, str] | None = None,
        all: bool = False,
        by: str | None = None,
        why: str | None = None,
    ) -> Order:
        """Have their calls raise `Paused`, or wait, until they are resumed."""
        runs = _runs(run, label, all)
        return dated(Order, self._handle.pause(runs=runs, by=name_or_login(by), why=why))

    def stop(
        self,
        run: str | None = None,
        *,
        label: Mapping[str, str] | None = None,
        all: bool = False,
        by: str | None = None,
        why: str | None = None,
    ) -> Order:
        """Have their calls raise `Stopped`. A tool that has started runs to its end."""
        runs = _runs(run, label, all)
        return dated(Order, self._handle.stop(runs=runs, by=name_or_login(by), why=why))

    def resume(
        self,
        run: str | None = None,
        *,
        label: Mapping[str, str] | None = None,
        all: bool = False,
        by: str | None = None,
        why: str | None = None,
    ) -> list[Order]:
        """Lift the pauses and stops that were given for just these runs, and return them."""
        lifted = self._handle.resume(runs=_runs(run, label, all), by=name_or_login(by), why=why)
        return [dated(Order, it) for it in lifted]

    def tell(
        self,
        run: str | None = None,
        text: str = "",
        *,
        label: Mapping[str, str] | None = None,
        all: bool = False,
        by: str | None = None,
        why: str | None = None,
    ) -> Order:
        """Have each of them read `text` once, beside its next result."""
        runs = _runs(run, label, all)
        return dated(Order, self._handle.tell(runs=runs, text=text, by=name_or_login(by), why=why))

    def orders(self) -> list[Order]:
        """The orders that are in force."""
        return [dated(Order, it) for it in self._handle.orders()]

    def withdraw(
        self, order: Order | int, *, by: str | None = None, why: str | None = None
    ) -> None:
        """Lift any one order, such as a message."""
        number = order.number if isinstance(order, Order) else order
        self._handle.withdraw(order=number, by=name_or_login(by), why=why)

    def erase(
        self,
        run: str | None = None,
        *,
        label: Mapping[str, str] | None = None,
        by: str | None = None,
        why: str | None = None,
    ) -> list[str]:
        """Remove the content of a run, or of the runs with a label, for good. Return their ids.

        Their keys across runs still hold. A run that a worker holds, or that has an unknown outcome,
        is left as it is, and raises an error once the others are erased.
        """
        return self._handle.erase(runs=_runs(run, label, False), by=name_or_login(by), why=why)

    def keys_of(self, run: str) -> dict[str, Effect]:
        """The effects of a run that hold a key across runs, by the key's id."""
        return {it["key"]: Effect(**it["effect"]) for it in self._handle.keys_of(run=run)}

    def release_key(self, key: str, *, by: str | None = None, why: str | None = None) -> None:
        """Allow an operation once more, by the id that `key_id`, `keys_of` or `KeyHeld` gives.

        While its outcome is unknown this raises `NeedsReview`: resolve that review first.
        """
        self._handle.release_key(key=key, by=name_or_login(by), why=why)


def _runs(run: str | None, label: Mapping[str, str] | None, all: bool) -> wire.GivenRuns:
    return {"run": run, "label": label, "all": all}
