"""A tool: what it declares, and how its arguments and result cross the journal."""

import inspect
import json
import typing
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from types import CellType, GenericAlias
from typing import Any

from pydantic import (
    ConfigDict,
    Field,
    PydanticUserError,
    TypeAdapter,
    ValidationError,
    create_model,
)
from typing_extensions import TypedDict

from leeway._call import CallContext
from leeway._errors import InvalidCall, InvalidSetting
from leeway._flow import Ending, Job, done
from leeway._inference import Inference
from leeway._records import EffectKind
from leeway._values import Json, encode
from leeway._wire import members

_CONFIG = ConfigDict(arbitrary_types_allowed=True, val_json_bytes="base64", protected_namespaces=())
_Parameter = inspect.Parameter


class ToolOptions(TypedDict, total=False):
    """What a tool may declare."""

    effect: EffectKind
    """What it does to the world. With none, it is journalled as a write whose repeats run."""
    key: str | Sequence[str]
    """The arguments that name the operation, such as an invoice's number."""
    volatile: str | Sequence[str]
    """The arguments that may differ between two calls for the same operation."""
    repeatable: bool
    """Lets an irreversible call be made twice in one attempt."""
    timeout: float
    """Seconds after which it, or one of its hooks, is given up on. Its outcome is then unknown."""
    not_applied: type[BaseException] | Sequence[type[BaseException]]
    """The exceptions which mean that it changed nothing, besides `NotApplied`."""
    compensate: Callable[..., Any]
    """Undoes it, given its arguments. The effect may not have happened, or be undone already."""
    reconcile: Callable[..., Any]
    """Given its arguments, returns its result if it happened, and `None` if it did not."""
    inferred: Inference
    """What it seems to do. `effect` wins."""
    description: str
    """What it is for. The default is its docstring."""
    schema: Mapping[str, Any]
    """The JSON Schema of its arguments. The default comes from its annotations."""
    ignore: str | Sequence[str]
    """Parameters that are passed through and never stored, such as a client or a context."""


class Tool:
    """With no function it is a declaration, for a tool that a framework runs."""

    def __init__(
        self, name: str, function: Callable[..., Any] | None, options: ToolOptions
    ) -> None:
        for unknown in options.keys() - ToolOptions.__annotations__.keys():
            known = ", ".join(ToolOptions.__annotations__)
            raise InvalidSetting(f"tool `{name}`: `{unknown}` is not one of {known}")
        if (options.get("effect") == "compensatable") != ("compensate" in options):
            raise InvalidSetting(
                f'tool `{name}`: `compensate` and effect="compensatable" need each other'
            )
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise InvalidSetting(f"tool `{name}` is a generator, so its result cannot be sealed")
        self.name, self.function, self.options = name, function, options
        types = options.get("not_applied", ())
        self.not_applied = (types,) if isinstance(types, type) else tuple(types)
        self.signature = inspect.signature(function) if function else inspect.Signature()
        receiver = {"self", "cls"} & set(list(self.signature.parameters)[:1])
        self._ignored = receiver | set(_names(options.get("ignore", ())))

    def wire(self) -> Json:
        options = self.options
        declared = {
            "effect": options.get("effect"),
            "key": _names(options.get("key", ())),
            "volatile": _names(options.get("volatile", ())),
            "repeatable": options.get("repeatable", False),
            "timeout_secs": options.get("timeout"),
        }
        return members(
            name=self.name,
            declared=declared,
            inferred=options["inferred"]._evidence if "inferred" in options else None,
            description=options.get("description") or (self.function and self.function.__doc__),
            schema=encode(options.get("schema") or self._schema()),
            reconciles="reconcile" in options,
        )

    def bind(self, *args: Any, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """A Python call's arguments by name, defaults included: those to store, and the rest."""
        bound = self.signature.bind(*args, **kwargs)
        bound.apply_defaults()
        named: dict[str, Any] = {}
        for name, value in bound.arguments.items():
            is_spread = self.signature.parameters[name].kind is _Parameter.VAR_KEYWORD
            named.update(value if is_spread else {name: value})
        return self._split(named)

    def complete(self, arguments: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The same for arguments by name. Leaving a default out, and spelling it, are one call."""
        defaults = {it.name: it.default for it in self._stored if it.default is not it.empty}
        return self._split({**defaults, **arguments})

    def job(self, context: CallContext, live: Mapping[str, Any], as_json: bool) -> Job:
        """`live` has the caller's own objects, which are used where the permit agrees with them."""
        if self.function is None:
            raise InvalidCall(f"`{self.name}` was declared with no function, so it cannot run here")
        named = {name: live[name] for name in self._ignored & live.keys()}
        for name, value in context.arguments.items():
            is_same = name in live and _is_form_of(live[name], value)
            is_ready = is_same and not (as_json and isinstance(live[name], _JSON_TYPES))
            named[name] = live[name] if is_ready else self._argument(name, value)
        return Job(self._bound(self.function, named))

    def compensation(self, context: CallContext) -> Job:
        context.result = self.decode(context.result)
        return Job(self._hook("compensate", context), lambda _: done(None))

    def reconciliation(self, context: CallContext) -> Job:
        def read(result: object) -> Ending:
            return Ending("not_applied", "it did not happen") if result is None else done(result)

        return Job(self._hook("reconcile", context), read)

    def decode(self, result: Any) -> Any:
        """A stored result as the annotated type. A person's answer need not be of that type."""
        try:
            return self._load("return", result)
        except ValidationError:
            return result

    @cached_property
    def _stored(self) -> list[inspect.Parameter]:
        return [it for it in self.signature.parameters.values() if it.name not in self._ignored]

    @cached_property
    def _adapters(self) -> dict[str, TypeAdapter[Any]]:
        adapters: dict[str, TypeAdapter[Any]] = {}
        for name, hint in self._hints().items():
            # In a tuple, since a model or a dataclass takes no configuration from outside.
            with suppress(PydanticUserError):
                single: Any = GenericAlias(tuple, hint)
                adapters[name] = TypeAdapter(single, config=_CONFIG)
        return adapters

    def _split(self, named: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        return named, {name: named.pop(name) for name in self._ignored & named.keys()}

    def _hints(self) -> dict[str, Any]:
        """Each annotation that can be resolved. One that cannot leaves its value as plain JSON."""
        function = inspect.unwrap(self.function) if self.function else None
        names = dict(getattr(function, "__globals__", {}))
        if inspect.isfunction(function):
            cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
            names |= {name: cell.cell_contents for name, cell in cells if _is_filled(cell)}
        written = {it.name: it.annotation for it in self._stored if it.kind not in _VARIADIC}
        hints: dict[str, Any] = {}
        for name, annotation in {**written, "return": self.signature.return_annotation}.items():
            holder = type("Holder", (), {"__annotations__": {name: annotation}})
            if annotation is not _Parameter.empty:
                try:
                    hints |= typing.get_type_hints(holder, names, names, include_extras=True)
                except NameError:
                    continue
        return hints

    def _schema(self) -> dict[str, Any] | None:
        if self.function is None or any(it.kind in _VARIADIC for it in self._stored):
            return None
        hints = self._hints()
        try:
            return _schema_of(self._stored, hints)
        except PydanticUserError:
            return _schema_of(self._stored, {})

    def _load(self, name: str, value: Any) -> Any:
        adapter = self._adapters.get(name)
        return adapter.validate_json(json.dumps([value]))[0] if adapter else value

    def _argument(self, name: str, value: Any) -> Any:
        try:
            return self._load(name, value)
        except ValidationError as error:
            problem = error.errors()[0]["msg"]
            raise InvalidCall(f"`{self.name}` was not run: `{name}`: {problem}") from error

    def _hook(self, name: str, context: CallContext) -> Callable[[], Any]:
        hook: Any = self.options.get(name)
        if hook is None:
            raise InvalidSetting(f"tool `{self.name}` has no `{name}` hook")
        return partial(hook, **{k: self._argument(k, v) for k, v in context.arguments.items()})

    def _bound(self, function: Callable[..., Any], named: dict[str, Any]) -> Callable[[], Any]:
        """Checked here, so that arguments which do not fit are known to have changed nothing."""
        kinds = {it.kind for it in self.signature.parameters.values()}
        positional = []
        for it in self.signature.parameters.values():
            is_before_varargs = it.kind < it.VAR_POSITIONAL and it.VAR_POSITIONAL in kinds
            if it.name in named and it.kind is it.VAR_POSITIONAL:
                positional.extend(named.pop(it.name))
            elif it.name in named and (it.kind is it.POSITIONAL_ONLY or is_before_varargs):
                positional.append(named.pop(it.name))
        try:
            self.signature.bind(*positional, **named)
        except TypeError as error:
            raise InvalidCall(f"`{self.name}` was not run: {error}") from error
        return partial(function, *positional, **named)


_VARIADIC = (_Parameter.VAR_POSITIONAL, _Parameter.VAR_KEYWORD)
_JSON_TYPES = (dict, list, str, int, float)


def _names(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _is_form_of(live: object, stored: object) -> bool:
    if type(live) in (str, int):
        return type(live) is type(stored) and live == stored
    return json.dumps(json.loads(encode(live))) == json.dumps(stored)


def _is_filled(cell: Any) -> bool:
    return bool(cell != CellType())


def _schema_of(parameters: list[inspect.Parameter], hints: dict[str, Any]) -> dict[str, Any]:
    # Fields are numbered, since Pydantic keeps some names for itself.
    fields: dict[str, Any] = {
        f"p{place}": (hints.get(it.name, Any), Field(alias=it.name, **_default_of(it)))
        for place, it in enumerate(parameters)
    }
    config = _CONFIG | ConfigDict(extra="forbid")
    schema: dict[str, Any] = create_model(
        "Arguments", __config__=config, **fields
    ).model_json_schema()
    return schema


def _default_of(parameter: inspect.Parameter) -> dict[str, Any]:
    """A factory, so that the default itself, which may be a secret, is left out of the schema."""
    return {} if parameter.default is parameter.empty else {"default_factory": lambda: None}
