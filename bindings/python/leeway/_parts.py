"""Looking inside a value without serialising it, which would use up an iterator."""

import dataclasses
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from pydantic import BaseModel

LEAF_TYPES = frozenset({str, bool, int, float, type(None)})


def inner_objects(value: object) -> Iterator[Any]:
    """`value` and all that it holds, apart from text, numbers and `None`."""
    pending = [value]
    seen = set()
    while pending:
        item = pending.pop()
        if type(item) not in LEAF_TYPES and id(item) not in seen:
            seen.add(id(item))
            yield item
            parts = _parts_of(item)
            if not LEAF_TYPES.issuperset(map(type, parts)):
                pending.extend(parts)


def is_flat(value: Any) -> bool:
    """Whether it is a plain value, or a dict of them. That is most, and is quick to tell."""
    kind = type(value)
    return LEAF_TYPES.issuperset(map(type, value.values())) if kind is dict else kind in LEAF_TYPES


def fields_of(value: object) -> dict[str, Any] | None:
    """The fields of a model or a dataclass, under the names that it is serialised with."""
    if isinstance(value, BaseModel):
        known = type(value).model_fields
        return {(known[k].serialization_alias or k if k in known else k): v for k, v in value}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {it.name: getattr(value, it.name, None) for it in dataclasses.fields(value)}
    return None


def _parts_of(value: object) -> Collection[Any]:
    if isinstance(value, Mapping):
        return value.values()
    if isinstance(value, list | tuple | set | frozenset | deque):
        return value
    if isinstance(value, BaseModel):
        known = type(value).model_fields
        return [part for name, part in value if name not in known or not known[name].exclude]
    return (fields_of(value) or {}).values()
