"""Requests to the objects of the native module."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from leeway import _native
from leeway._errors import error_of
from leeway._values import Json, encode

Callables = Mapping[str, Callable[[Any], object]]

_dumps = json.JSONEncoder(allow_nan=False, default=os.fspath).encode


def members(**values: object) -> Json:
    """A JSON object, into which a value that is `Json` already goes as it is."""
    pairs = [
        b'"%b":%b' % (name.encode(), value if type(value) is Json else _dumps(value).encode())
        for name, value in values.items()
    ]
    return Json(b"{%b}" % b",".join(pairs))


def items(values: Iterable[Json]) -> Json:
    """A JSON list."""
    return Json(b"[%b]" % b",".join(values))


class Handle:
    """An object in Rust. Every request blocks, with the GIL released."""

    __slots__ = ("_object",)

    def __init__(self, native: _native.Object) -> None:
        self._object = native

    def ask(self, operation: str, /, **parameters: object) -> Any:
        """The answer to a request."""
        return self.send(operation, members(**parameters))[0]

    def make(
        self, operation: str, callables: Callables | None = None, /, **parameters: object
    ) -> "Handle":
        """The object that a request makes."""
        made = self.send(operation, members(**parameters), callables=callables)[1]
        assert made is not None
        return made

    def send(
        self,
        operation: str,
        parameters: Json,
        *peers: "Handle | None",
        callables: Callables | None = None,
    ) -> tuple[Any, "Handle | None"]:
        """The answer to a request in which `peers` take part, and any object that it makes."""
        request = b'{"%b":%b}' % (operation.encode(), parameters)
        host = None if callables is None else _host(callables)
        try:
            answer, made = self._object.ask(request, [it._object for it in peers if it], host)
        except _native.Fault as fault:
            raise error_of(json.loads(fault.args[0])) from fault.__cause__
        return None if answer == "null" else json.loads(answer), Handle(made) if made else None


def _host(callables: Callables) -> Callable[[str], str]:
    def host(request: str) -> str:
        name, argument = json.loads(request)
        return encode(callables[name](argument)).decode()

    return host


root = Handle(_native.root())

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_native.before_fork,
        after_in_parent=_native.after_fork,
        after_in_child=_native.after_fork,
    )
