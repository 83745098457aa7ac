"""Python values as JSON, and back."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar, cast

from pydantic_core import PydanticSerializationError, to_json, to_jsonable_python

from leeway._parts import LEAF_TYPES, inner_objects, is_flat

T = TypeVar("T", bound=Mapping[str, object])


class Json(bytes):
    """Text that is known to be one JSON value."""

    __slots__ = ()


def encode(value: object) -> Json:
    """`value` as Pydantic writes it. Raises `ValueError` if it has no JSON form."""
    return Json(_to_json(_settled(value)))


def encode_arguments(arguments: Mapping[str, object]) -> Json:
    """The arguments of a call, in a form that is the same in every process."""
    return Json(_to_json({name: _settled(value) for name, value in arguments.items()}))


def encode_or_describe(value: object) -> Json:
    """`value` as JSON, or else as the text that a model would be shown."""
    try:
        return encode(value)
    except ValueError:
        return encode(str(value).encode(errors="replace").decode())


def described(fields: T) -> T:
    """Stands for `fields` in a request, with each value as `encode_or_describe` gives it."""
    settled = dict(fields)
    try:
        for name, value in fields.items():
            if type(value) not in LEAF_TYPES:
                settled[name] = _settled(value)
        # A call to Pydantic costs more than a short value does.
        return cast(T, Json(_to_json(settled)))
    except ValueError:
        return cast(T, {name: encode_or_describe(value) for name, value in fields.items()})


def encode_transcript(transcript: object) -> Json:
    """Messages, which may be the objects of a provider's SDK, as that SDK would send them."""
    return Json(json.dumps(transcript, default=_sent_form).encode())


def as_text(value: object) -> str:
    """`value` as a model reads it: a string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else encode_or_describe(value).decode()


def _settled(value: object) -> object:
    if is_flat(value):
        return value
    if any(isinstance(part, Iterator) for part in inner_objects(value)):
        raise PydanticSerializationError("an iterator would be used up by being stored")
    # The order of a set changes from one process to the next.
    return sorted(value, key=_to_json) if isinstance(value, set | frozenset) else value


def _to_json(value: Any) -> bytes:
    return to_json(value, round_trip=True, bytes_mode="base64", inf_nan_mode="strings")


def _sent_form(value: object) -> object:
    return to_jsonable_python(value, exclude_none=True)
