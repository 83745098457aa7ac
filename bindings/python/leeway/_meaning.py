"""One form for Python values that are equal, and two for those that JSON would make alike."""

import json
import math
from collections import deque
from collections.abc import Iterator, Mapping
from datetime import datetime, timezone
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any

from pydantic import BaseModel, RootModel

from leeway._parts import fields_of
from leeway._secrets import SECRET_TYPES, print_of
from leeway._values import encode


class Meaning:
    """Writes values as JSON. It raises `ValueError` for one that has no JSON form."""

    def __init__(self) -> None:
        self.is_masked = False
        """Whether it has written a difference that the values' stored form does not show."""

    def of(self, value: Any) -> bytes:
        if isinstance(value, Enum):
            return self.of(value.value)
        if isinstance(value, RootModel):
            return self._field(value.root, is_shown=_as_stored(value) == _as_stored(value.root))
        if isinstance(value, SECRET_TYPES):
            return self._hidden(value.get_secret_value())
        if isinstance(value, float | Decimal):
            return self._number(value)
        if isinstance(value, datetime) and value.utcoffset() is not None:
            return encode(value.astimezone(timezone.utc))
        if isinstance(value, PurePath):
            return encode(str(value))
        if isinstance(value, set | frozenset):
            return b"[%b]" % b",".join(sorted(map(self.of, value)))
        if isinstance(value, list | tuple | deque):
            return b"[%b]" % b",".join(map(self.of, value))
        if isinstance(value, Mapping):
            return object_of({self._name(k): self.of(v) for k, v in value.items()})
        fields = fields_of(value)
        return encode(value) if fields is None else object_of(dict(self._fields(value, fields)))

    def _number(self, number: float | Decimal) -> bytes:
        if number.is_finite() if isinstance(number, Decimal) else math.isfinite(number):
            return str(number).encode() if isinstance(number, Decimal) else encode(number)
        self.is_masked = True
        return object_of({"number": encode(str(number).lower()[:4].removesuffix("i"))})

    def _name(self, key: object) -> str:
        return key if type(key) is str else self.of(key).decode().strip('"')

    def _fields(self, owner: Any, fields: dict[str, Any]) -> Iterator[tuple[str, bytes]]:
        stored = _as_stored(owner)
        stored = stored if isinstance(stored, dict) else {}
        for name, value in fields.items():
            try:
                form = _as_stored(value)
            except ValueError:
                # It is left out, as a client is, or else only its owner can write it.
                if name in stored:
                    raise
                continue
            is_shown = name in stored and stored[name] == form
            if is_shown or _was_given(owner, name):
                yield name, self._field(value, is_shown=is_shown)

    def _field(self, value: object, *, is_shown: bool) -> bytes:
        """A field that its owner leaves out or rewrites may be a secret."""
        return self.of(value) if is_shown else self._hidden(value)

    def _hidden(self, value: object) -> bytes:
        self.is_masked = True
        return object_of({"print": encode(print_of(self.of(value).decode()))})


def object_of(members: Mapping[str, bytes]) -> bytes:
    return b"{%b}" % b",".join(b"%b:%b" % (encode(k), v) for k, v in sorted(members.items()))


def _as_stored(value: object) -> Any:
    """In a list, where a set keeps the order that it has in a model."""
    return json.loads(encode([value]))[0]


def _was_given(owner: object, name: str) -> bool:
    if not isinstance(owner, BaseModel):
        return True
    known = type(owner).model_fields
    return any(
        name == (known[it].serialization_alias or it if it in known else it)
        for it in owner.model_fields_set
    )
