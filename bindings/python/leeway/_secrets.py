"""Secrets, which are stored as masks. A mask must never be taken for the value behind it."""

import functools
import hashlib
from typing import Any

from pydantic import Secret, SecretBytes, SecretStr

from leeway._errors import Refused
from leeway._parts import inner_objects
from leeway._values import Json, encode

SECRET_TYPES = (SecretStr, SecretBytes, Secret)

MASK = "**********"
"""How Pydantic writes a secret."""

LEFT_OUT = "(a secret, which is not stored)"
"""What stands for one in a result, where asterisks could be the tool's own."""

_STAND_INS = (MASK, LEFT_OUT, MASK.encode(), LEFT_OUT.encode())

# Each guess at a secret then costs about 10 ms.
_ROUNDS = 50_000


@functools.lru_cache(256)
def print_of(secret: str) -> str:
    """Tells one secret from another, and cannot be turned back."""
    return hashlib.pbkdf2_hmac("sha256", secret.encode(), b"leeway", _ROUNDS, 16).hex()


def encode_result(result: object) -> Json:
    """`encode`, with each secret marked as left out."""
    text = encode(result)
    for mask in {encode(it) for it in inner_objects(result) if isinstance(it, SECRET_TYPES)}:
        if mask != b'""':
            text = Json(text.replace(mask, encode(LEFT_OUT)))
    return text


def disarm(value: Any) -> Any:
    """Has each secret that was loaded from a mask refuse to give its value."""
    for part in inner_objects(value):
        if isinstance(part, SECRET_TYPES) and part.get_secret_value() in _STAND_INS:
            part.__class__ = _without_value(type(part))
    return value


def refuse_if_bare(value: object, stand_in: str) -> None:
    """Raises if `value` has a secret's stand-in as plain text, since no annotation says what it was."""
    plain = (it for it in inner_objects([value]) if isinstance(it, dict | list))
    parts = (part for it in plain for part in (it.values() if isinstance(it, dict) else it))
    if any(type(part) is str and part == stand_in for part in parts):
        _refuse()


def _refuse(*_: object) -> Any:
    error = Refused("the call has already run, and this secret of it was not stored")
    error.code = "secret_not_stored"
    raise error


def _without_value(kind: type) -> type:
    members = {"get_secret_value": _refuse, "_display": lambda _: MASK, "__hash__": object.__hash__}
    return type(kind.__name__, (kind,), members)
