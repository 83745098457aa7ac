"""Which run the code at hand belongs to."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from leeway._call import Call
from leeway._records import Review


@dataclass(frozen=True, eq=False)
class Scope:
    """A run, and how a framework takes part in its calls. The callables may block."""

    run: Any
    prepare: Callable[[Call], Call] | None = field(default=None, kw_only=True)
    """Sees each call before the middleware does."""
    admit: Callable[[Call], None] | None = field(default=None, kw_only=True)
    """Sees each call as the middleware hands it on, before it is judged."""
    ask: Callable[[Review], None] | None = field(default=None, kw_only=True)
    """Takes the place of waiting for a person."""


_entered: ContextVar[tuple[Scope, ...]] = ContextVar("leeway_scopes", default=())


def enter(scope: Scope) -> None:
    _entered.set((scope, *_entered.get()))


def leave(scope: Scope) -> None:
    # No token is used, since a run may be left in another context than it was entered in.
    scopes = list(_entered.get())
    # Only once, since an adapter enters the scope that `with` has entered already.
    if scope in scopes:
        scopes.remove(scope)
    _entered.set(tuple(scopes))


@contextmanager
def within(scope: Scope) -> Iterator[None]:
    enter(scope)
    try:
        yield
    finally:
        leave(scope)


def innermost(matches: Callable[[Any], bool]) -> Scope | None:
    return next((scope for scope in _entered.get() if matches(scope.run)), None)
