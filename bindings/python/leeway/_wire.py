"""Requests to the objects of the native module."""

import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, cast

from leeway import _generated as wire
from leeway import _native
from leeway._errors import InvalidSetting, error_of
from leeway._values import Json, encode

_Callables = list[Callable[[Any], object]]

_dumps = json.JSONEncoder(allow_nan=False).encode


class _Handle:
    """An object in Rust, whose operations are its methods. Each blocks, with the GIL released."""

    __slots__ = ("_object",)

    def __init__(self, native: _native.Object) -> None:
        self._object = native

    def __getattr__(self, operation: str) -> Any:
        if operation.startswith("_"):
            raise AttributeError(operation)
        # The class keeps it, since it is slow to get here.
        setattr(_Handle, operation, _method(operation))
        return getattr(self, operation)


def _method(operation: str) -> Callable[..., Any]:
    template = b'{"%b":{%%b}}' % operation.encode()

    def ask(handle: _Handle, /, **parameters: object) -> Any:
        peers: list[_native.Object] = []
        callables: _Callables = []
        request = template % _members(parameters, peers, callables)
        host = partial(_host, callables) if callables else None
        try:
            text, made = handle._object.ask(request, peers, host)
        except _native.Fault as fault:
            raise error_of(json.loads(fault.args[0])) from fault.__cause__
        if text == "null":
            return made and _Handle(made)
        return json.loads(text) | {"handle": _Handle(made)} if made else json.loads(text)

    return ask


def _members(
    table: Mapping[str, object], peers: list[_native.Object], callables: _Callables
) -> bytes:
    members = []
    for key, value in table.items():
        text = value if type(value) is Json else _write(value, key, peers, callables)
        members.append(_label(key) + text)
    return b",".join(members)


@lru_cache(256, typed=True)
def _label(key: object) -> bytes:
    return _dumps(key if isinstance(key, str) else str(key)).encode() + b":"


def _write(value: object, name: str, peers: list[_native.Object], callables: _Callables) -> bytes:
    """An object or a callable is put in its list, and named by its place."""
    if value is None:
        return b"null"
    # Before `callable`, since LangChain has a kind of string that is one.
    if isinstance(value, str):
        return _dumps(value).encode()
    if isinstance(value, _Handle):
        peers.append(value._object)
        return b'{"peer":%d}' % (len(peers) - 1)
    if type(value) is dict or isinstance(value, Mapping):
        return b"{%b}" % _members(value, peers, callables)
    if callable(value):
        callables.append(value)
        return b'{"callable":%d}' % (len(callables) - 1)
    with suppress(TypeError, ValueError):
        return _dumps(os.fspath(value) if isinstance(value, os.PathLike) else value).encode()
    if isinstance(value, list | tuple):
        return b"[%b]" % b",".join(_write(item, name, peers, callables) for item in value)
    what = value if isinstance(value, float) else f"of type {type(value).__name__}"
    raise InvalidSetting(f"`{name}` cannot be {what}")


def exact(name: str, value: object) -> Any:
    """A setting that holds the user's own values, which are written as a call's are."""
    try:
        return encode(value)
    except ValueError as error:
        raise InvalidSetting(f"`{name}` cannot be stored: {error}") from error


def _host(callables: _Callables, request: str) -> str:
    invocation = json.loads(request)
    return encode(callables[invocation["callable"]](invocation["argument"])).decode()


root = cast(wire.RootHandle, _Handle(_native.root()))

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_native.before_fork,
        after_in_parent=_native.after_fork,
        after_in_child=_native.after_fork,
    )
