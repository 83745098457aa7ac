"""A function's parameters: their schema, and converting JSON to their types."""

import inspect
import json
import typing
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import cached_property, partial
from types import CellType, GenericAlias
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, TypeAdapter, create_model
from pydantic.json_schema import GenerateJsonSchema

from leeway._values import encode

_CONFIG = ConfigDict(arbitrary_types_allowed=True, val_json_bytes="base64", protected_namespaces=())
_Parameter = inspect.Parameter
_VARIADIC = (_Parameter.VAR_POSITIONAL, _Parameter.VAR_KEYWORD)

JSON_TYPES = (dict, list, str, int, float)


class Signature:
    """With no function it has no parameters, and converts nothing."""

    def __init__(self, function: Callable[..., Any] | None, ignore: Collection[str] = ()) -> None:
        self._function = function
        self._own = inspect.signature(function) if function else inspect.Signature()
        self.parameters = self._own.parameters
        self.ignored = {"self", "cls"} & set(list(self.parameters)[:1]) | set(ignore)
        self.stored = [it for it in self.parameters.values() if it.name not in self.ignored]
        self.takes_any_name = any(it.kind is it.VAR_KEYWORD for it in self.stored)

    def named(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """A Python call's arguments by name, defaults included."""
        bound = self._own.bind(*args, **kwargs)
        bound.apply_defaults()
        named: dict[str, Any] = {}
        for name, value in bound.arguments.items():
            is_spread = self.parameters[name].kind is _Parameter.VAR_KEYWORD
            named.update(value if is_spread else {name: value})
        return named

    def defaults(self) -> dict[str, Any]:
        return {it.name: it.default for it in self.stored if it.default is not it.empty}

    def bound(self, function: Callable[..., Any], named: dict[str, Any]) -> Callable[[], Any]:
        """Raises `TypeError` now if the arguments do not fit, and not from inside the call."""
        kinds = {it.kind for it in self.parameters.values()}
        positional = []
        for it in self.parameters.values():
            is_before_varargs = it.kind < it.VAR_POSITIONAL and it.VAR_POSITIONAL in kinds
            if it.name in named and it.kind is it.VAR_POSITIONAL:
                positional.extend(named.pop(it.name))
            elif it.name in named and (it.kind is it.POSITIONAL_ONLY or is_before_varargs):
                positional.append(named.pop(it.name))
        self._own.bind(*positional, **named)
        return partial(function, *positional, **named)

    def load(self, name: str, value: Any) -> Any:
        """JSON as the annotated type of a parameter, or of `return`."""
        adapter = self._adapters.get(name)
        return adapter.validate_json(json.dumps([value]))[0] if adapter else value

    def converted(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Those of `arguments` that are JSON, and fit, as their annotated types."""
        converted = dict(arguments)
        for name, value in arguments.items():
            if isinstance(value, JSON_TYPES) and type(value) is not self._hints.get(name):
                # Arguments that do not fit are refused when the call is made.
                with suppress(Exception):
                    converted[name] = self.load(name, value)
        return converted

    def schema(self) -> dict[str, Any] | None:
        """It is stored and shown, so it leaves out the defaults, which may be secrets."""
        if self._function is None or any(it.kind in _VARIADIC for it in self.stored):
            return None
        try:
            return self._model(self._hints).model_json_schema()
        except PydanticUserError:
            return self._model({}).model_json_schema()

    def types(self) -> dict[str, Any] | None:
        """A schema that says which values are the same to the function."""
        if self._function is None:
            return None
        hints = {name: hint for name, hint in self._hints.items() if name in self._adapters}
        try:
            schema = self._model(hints).model_json_schema(schema_generator=_ExactSchema)
        except PydanticUserError:
            schema = self._model({}).model_json_schema()
        schema["additionalProperties"] = any(it.kind in _VARIADIC for it in self.stored)
        for name, default in self.defaults().items():
            with suppress(ValueError):
                schema["properties"][name]["default"] = json.loads(encode(default))
        return schema

    def result_schema(self) -> dict[str, Any] | None:
        """That of what it returns, if its annotation says anything."""
        if (adapter := self._adapters.get("return")) is None:
            return None
        try:
            schema = adapter.json_schema(schema_generator=_ResultSchema)
        except PydanticUserError:
            return None
        [result] = schema["prefixItems"]
        return result | {name: it for name, it in schema.items() if name == "$defs"} or None

    @cached_property
    def _adapters(self) -> dict[str, TypeAdapter[Any]]:
        adapters: dict[str, TypeAdapter[Any]] = {}
        for name, hint in self._hints.items():
            # In a tuple, since a model or a dataclass takes no configuration from outside.
            with suppress(PydanticUserError):
                single: Any = GenericAlias(tuple, hint)
                adapters[name] = TypeAdapter(single, config=_CONFIG)
        return adapters

    @cached_property
    def _hints(self) -> dict[str, Any]:
        """Each annotation that can be resolved. One that cannot leaves its value as plain JSON."""
        function = inspect.unwrap(self._function) if self._function else None
        names = dict(getattr(function, "__globals__", {}))
        if inspect.isfunction(function):
            cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
            names |= {name: cell.cell_contents for name, cell in cells if _is_filled(cell)}
        written = {it.name: it.annotation for it in self.stored if it.kind not in _VARIADIC}
        hints: dict[str, Any] = {}
        for name, annotation in {**written, "return": self._own.return_annotation}.items():
            holder = type("Holder", (), {"__annotations__": {name: annotation}})
            if annotation is not _Parameter.empty:
                try:
                    hints |= typing.get_type_hints(holder, names, names, include_extras=True)
                except NameError:
                    continue
        return hints

    def _model(self, hints: dict[str, Any]) -> type[BaseModel]:
        # Fields are numbered, since Pydantic keeps some names for itself.
        fields: dict[str, Any] = {
            f"p{place}": (hints.get(it.name, Any), Field(alias=it.name, **_default_of(it)))
            for place, it in enumerate(self.stored)
            if it.kind not in _VARIADIC
        }
        return create_model("Arguments", __config__=_CONFIG | ConfigDict(extra="forbid"), **fields)


class _ExactSchema(GenerateJsonSchema):
    """Also marks decimals, and gives the defaults that are empty collections."""

    ignored_warning_kinds = GenerateJsonSchema.ignored_warning_kinds | {"non-serializable-default"}

    def decimal_schema(self, schema: Any) -> dict[str, Any]:
        return {"anyOf": [{"type": "number"}, {"type": "string", "format": "decimal"}]}

    def default_schema(self, schema: Any) -> dict[str, Any]:
        described = super().default_schema(schema)
        factory = schema.get("default_factory")
        if factory in (list, set, frozenset, tuple, dict):
            return described | {"default": {} if factory is dict else []}
        return described

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> dict[str, Any]:
        return {}


class _ResultSchema(GenerateJsonSchema):
    """It is stored and shown, so it leaves out the defaults, which may be secrets."""

    def default_schema(self, schema: Any) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])


def _is_filled(cell: Any) -> bool:
    return bool(cell != CellType())


def _default_of(parameter: inspect.Parameter) -> dict[str, Any]:
    """A factory, so that the default itself is left out of the schema."""
    return {} if parameter.default is parameter.empty else {"default_factory": lambda: None}
