"""A tool: what it declares, and how its arguments and result cross the journal."""

import inspect
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic import ValidationError
from typing_extensions import TypedDict

from leeway import _generated as wire
from leeway import _secrets
from leeway._call import RunningCall
from leeway._errors import InvalidCall, InvalidSetting, expect
from leeway._inference import Inference
from leeway._job import Ending, Job, done
from leeway._meaning import Meaning, object_of
from leeway._parts import fields_of, inner_objects
from leeway._records import EffectKind, Normalize
from leeway._signature import JSON_TYPES, Signature
from leeway._values import Json, encode

_LISTS = ("key", "volatile", "normalize", "redact", "redact_result", "ignore")


class ToolOptions(TypedDict, total=False):
    """What a tool may declare."""

    effect: EffectKind
    """What it does to the world. With none, it is journalled as a write whose repeats run."""
    key: str | Sequence[str]
    """The arguments that name the operation, such as an invoice's number."""
    volatile: str | Sequence[str]
    """The arguments that may differ between two calls for the same operation."""
    scope: str
    """Among which runs an operation happens once: `run`, `store`, or the name of a label."""
    operation: str
    """The operation's name, for tools that are ways to do one thing."""
    normalize: Normalize | Sequence[Normalize]
    """The differences that do not count in the key."""
    keep_key_secs: float
    """How long a key holds across runs once its call is made. With none, it always does."""
    redact: str | Sequence[str]
    """The arguments that are never stored. They still count in a call's identity and approval."""
    redact_result: str | Sequence[str]
    """The parts of the result that are never stored."""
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


@dataclass(frozen=True)
class Offer:
    """What a framework knows of one of its tools."""

    description: str
    schema: Mapping[str, Any]
    inferred: Inference | None = None
    convert: Callable[[dict[str, Any]], Mapping[str, Any]] | None = None
    """Gives the arguments that the framework would pass to the tool, or raises."""
    is_remote: bool = False
    """Whether a server runs it, whose refusal of bad arguments looks like any other failure."""
    function: Callable[..., Any] | None = None
    """The function behind the tool, whose annotations convert the arguments if there is no `convert`."""


class Tool:
    """With no function it is a declaration, for a tool that a framework runs."""

    def __init__(
        self,
        name: str,
        function: Callable[..., Any] | None,
        options: ToolOptions,
        offer: Offer | None = None,
    ) -> None:
        for unknown in options.keys() - ToolOptions.__annotations__.keys():
            known = ", ".join(ToolOptions.__annotations__)
            raise InvalidSetting(f"tool `{name}`: `{unknown}` is not one of {known}")
        expect(Callable, compensate=options.get("compensate"), reconcile=options.get("reconcile"))
        expect(Iterable, **{name: options.get(name) for name in _LISTS})
        expect(Mapping, schema=options.get("schema"))
        expect(Inference, inferred=options.get("inferred"))
        if (options.get("effect") == "compensatable") != ("compensate" in options):
            raise InvalidSetting(
                f'tool `{name}`: `compensate` and effect="compensatable" need each other'
            )
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise InvalidSetting(f"tool `{name}` is a generator, so its result cannot be stored")
        self.name = name
        self.function = function
        self.options = options
        self.offer = offer
        types = options.get("not_applied", ())
        self.not_applied = tuple(types) if isinstance(types, Iterable) else (types,)
        if not all(isinstance(it, type) for it in self.not_applied):
            raise InvalidSetting(f"tool `{name}`: `not_applied` must be exception types")
        self._ignore = _names(options.get("ignore"))
        self._signature = Signature(function, self._ignore)
        self._given_schema = options.get("schema") or (offer and offer.schema) or {}
        self._convert = offer.convert if offer else None
        if offer and offer.function and not offer.convert:
            self._convert = Signature(offer.function).converted
        self._check_ignored_names()

    def declaration(self) -> wire.GivenDeclaration:
        options = self.options
        offer = self.offer
        schema = dict(self._given_schema)
        # An earlier release stored these under a framework, and its records must still match.
        once_stored = [name for name in self._ignore if name in schema.get("properties", ())]
        if once_stored and "required" in schema:
            schema["required"] = [name for name in schema["required"] if name not in once_stored]
        inferred = options.get("inferred") or (offer and offer.inferred)
        description = offer.description if offer else self.function and self.function.__doc__
        is_a_read = options.get("effect") == "read_only"
        return {
            "effect": options.get("effect"),
            "key": _names(options.get("key")),
            "volatile": _names(options.get("volatile")),
            "scope": options.get("scope"),
            "operation": options.get("operation"),
            "normalize": _names(options.get("normalize")),
            "keep_key_secs": options.get("keep_key_secs"),
            "redact": _names(options.get("redact")),
            "redact_result": _names(options.get("redact_result")),
            "repeatable": options.get("repeatable", False),
            "timeout": options.get("timeout"),
            "inferred": inferred._evidence if inferred else None,
            "description": description
            if options.get("description") in (None, "")
            else options["description"],
            "schema": encode(schema or self._signature.schema()),
            "types": encode(self._types(once_stored)),
            "result_schema": encode(None if is_a_read else self._signature.result_schema()),
            "reconciles": "reconcile" in options,
        }

    def check_is_still(self, declared: "Tool") -> None:
        """Raises if this function would run under a declaration that was made for another."""
        if declared.function is self.function and declared.options is self.options:
            return
        if declared.function is None or _origin(declared.function) == _origin(self.function):
            holds = "effect" not in self.options or self._protection() == declared._protection()
        else:
            holds = self.options.get("effect") == declared.options.get("effect") == "read_only"
        if not (holds and self._redacted() <= declared._redacted()):
            raise InvalidSetting(
                f"`{self.name}` was not run: its name was declared again, for another function or"
                " with other options. Give each function a `name` of its own"
            )

    def bind(self, *args: Any, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """A Python call's arguments by name, defaults included: those to store, and the rest."""
        return self.split(self._signature.named(*args, **kwargs))

    def complete(self, arguments: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The same for arguments by name, so that middleware and people see the defaults too."""
        return self.split({**self._signature.defaults(), **arguments})

    def split(self, named: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        stored = dict(named)
        return stored, {name: stored.pop(name) for name in self._signature.ignored & named.keys()}

    def received(self, arguments: Mapping[str, Any]) -> wire.GivenConverted | None:
        """The values that the tool would be given, unless they are just what JSON says."""
        converted = self._converted(arguments)
        if all(_is_plain(converted[name], value) for name, value in arguments.items()):
            return None
        meaning = Meaning()
        values = {}
        for name, value in arguments.items():
            for form in (converted[name], value):
                with suppress(ValueError, RecursionError):
                    values[name] = meaning.of(form)
                    break
            else:
                values[name] = encode(value)
        return {"values": Json(object_of(values)), "masked": meaning.is_masked}

    def job(self, context: RunningCall, live: Mapping[str, Any], as_json: bool) -> Job:
        """`live` has the caller's own objects, which are used where the permit agrees with them."""
        if self.function is None:
            raise InvalidCall(f"`{self.name}` was declared with no function, so it cannot run here")
        named = self.split(live)[1]
        for name, value in context.arguments.items():
            is_same = name in live and _is_form_of(live[name], value)
            is_ready = is_same and not (as_json and isinstance(live[name], JSON_TYPES))
            named[name] = live[name] if is_ready else self._argument(name, value)
        try:
            return Job(self._signature.bound(self.function, named))
        except TypeError as error:
            raise InvalidCall(f"`{self.name}` was not run: {error}") from error

    def compensation(self, context: RunningCall) -> Job:
        context.result = self._typed(context.result)
        return Job(self._hook("compensate", context), lambda _: done(None))

    def reconciliation(self, context: RunningCall) -> Job:
        def read(result: object) -> Ending:
            return Ending("not_applied", "it did not happen") if result is None else done(result)

        return Job(self._hook("reconcile", context), read)

    def decode(self, result: Any) -> Any:
        """A stored result as the annotated type. A person's answer need not be of that type."""
        typed = self._typed(result)
        _secrets.refuse_if_bare(typed, _secrets.LEFT_OUT)
        return typed

    def _typed(self, result: Any) -> Any:
        try:
            return _secrets.disarm(self._signature.load("return", result))
        except ValidationError:
            return result

    def _protection(self) -> tuple[object, ...]:
        options = self.options
        lists = (set(_names(options.get(name))) for name in ("key", "volatile", "normalize"))
        values = (options.get(name) for name in ("effect", "scope", "operation", "keep_key_secs"))
        return *lists, *values, options.get("repeatable", False)

    def _redacted(self) -> set[tuple[str, str]]:
        options = ("redact", "redact_result")
        return {(option, name) for option in options for name in _names(self.options.get(option))}

    def _check_ignored_names(self) -> None:
        listed = self._given_schema.get("properties")
        if self._signature.takes_any_name or (self.function is None and listed is None):
            return
        known = [*self._signature.parameters, *(listed or ())]
        for name in set(self._ignore).difference(known):
            raise InvalidSetting(
                f"tool `{self.name}`: it has no argument `{name}` (in `ignore`), only {', '.join(known)}"
            )

    def _types(self, ignored: list[str]) -> Mapping[str, Any] | None:
        """The function's own, unless a framework offers it with other parameters."""
        listed = self._given_schema.get("properties", {})
        if self.function and listed.keys() <= self._signature.parameters.keys():
            return self._signature.types()
        if not ignored:
            return None
        kept = {name: schema for name, schema in listed.items() if name not in ignored}
        return {**self._given_schema, "properties": kept, "additionalProperties": False}

    def _converted(self, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
        # A program's own objects are converted already, and JSON might hide part of them.
        is_json = all(type(part) in (dict, list) for part in inner_objects(dict(arguments)))
        if is_json and self._convert:
            # Arguments that do not fit are refused when the call is made.
            with suppress(Exception):
                return {**arguments, **_spread(self._convert(dict(arguments)), arguments)}
        return self._signature.converted(arguments)

    def _argument(self, name: str, value: Any) -> Any:
        try:
            return _secrets.disarm(self._signature.load(name, value))
        except ValidationError as error:
            problem = error.errors()[0]["msg"]
            raise InvalidCall(f"`{self.name}` was not run: `{name}`: {problem}") from error

    def _hook(self, name: str, context: RunningCall) -> Callable[[], Any]:
        hook: Any = self.options.get(name)
        if hook is None:
            raise InvalidSetting(f"tool `{self.name}` has no `{name}` hook")
        arguments = {k: self._argument(k, v) for k, v in context.arguments.items()}
        _secrets.refuse_if_bare(arguments, _secrets.MASK)
        return partial(hook, **arguments)


def _spread(converted: Mapping[str, Any], given: Mapping[str, Any]) -> Mapping[str, Any]:
    """A tool whose only parameter is a model may be offered with that model's fields."""
    fields = fields_of(*converted.values()) if len(converted) == 1 else None
    return fields if fields is not None and converted.keys().isdisjoint(given) else converted


def _names(names: Any) -> list[Any]:
    """An option that is a list, which may be written as its one item."""
    return [names] if isinstance(names, str) else list(names or ())


def _origin(function: Any) -> object:
    """Equal for a function that is defined again, as by a factory or in a notebook."""
    function = inspect.unwrap(getattr(function, "func", function))
    name = getattr(function, "__qualname__", type(function).__qualname__)
    return function.__code__ if name.endswith("<lambda>") else (function.__module__, name)


def _is_plain(converted: object, given: object) -> bool:
    kind = type(converted)
    return kind in (str, int, bool, type(None)) and kind is type(given) and converted == given


def _is_form_of(live: object, stored: object) -> bool:
    if type(live) in (str, int):
        return type(live) is type(stored) and live == stored
    return json.dumps(json.loads(encode(live))) == json.dumps(stored)
