"""What a supervisor can be told: rules, approvals, emulation and embedders."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial
from typing import Any, Literal, Protocol, cast

from typing_extensions import TypedDict

from leeway import _generated as wire
from leeway._call import Call
from leeway._errors import InvalidSetting, expect
from leeway._io import call_now
from leeway._tables import EmbeddingSettings, Limit, ModelSettings, Rule
from leeway._wire import exact


class _OllamaClient(Protocol):
    @property
    def embed(self) -> Any: ...


class _OpenAIClient(Protocol):
    @property
    def embeddings(self) -> Any: ...


Embedder = (
    str
    | os.PathLike[str]
    | EmbeddingSettings
    | Callable[[str], Any]
    | _OllamaClient
    | _OpenAIClient
)


class Interrupt(TypedDict, total=False):
    """When a call needs approval, and on what terms."""

    allowed_decisions: Sequence[Literal["approve", "edit", "reject", "respond"]]
    description: str | Callable[[Call], str]
    """What the person is told: text, a Mustache template over the arguments, or a callable."""
    when: str | Sequence[str] | Callable[[Call], bool]
    """A condition such as `amount > 500`, several of which one must hold, or a callable."""
    expires_secs: float
    """How long a request, and an approval of it, last."""


@dataclass(frozen=True, kw_only=True)
class EmulationRequest:
    """A call whose result is to be made up."""

    call: Call
    description: str | None
    earlier: list[tuple[Call, Any]]
    """The run's latest 32 emulated calls with their results, oldest first."""
    prompt: str
    """All of this in words, for a model."""


@dataclass(frozen=True)
class Emulation:
    """Which tools are emulated. A result comes from the first source below that has one."""

    tools: str | Sequence[str] = "*"
    """Names, patterns, `effect:KIND`, or `effect:write` for a dry run."""
    fixtures: Mapping[str, Any] = field(default_factory=dict, kw_only=True)
    templates: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    recorded_run: str | None = field(default=None, kw_only=True)
    model: ModelSettings | Callable[[EmulationRequest], Any] | None = field(
        default=None, kw_only=True
    )
    """The `[emulate.model]` table of `leeway.toml`, or a callable."""


def interrupt_settings(
    rules: Mapping[str, bool | Interrupt] | None,
) -> wire.GivenSupervisorSettings:
    expect(Mapping, interrupt_on=rules)
    tables: dict[str, Any] = {}
    functions: dict[str, dict[str, Any]] = {"when": {}, "description": {}}
    for selector, rule in (rules or {}).items():
        table: Any = dict(rule) if isinstance(rule, Mapping) else rule
        tables[selector] = table
        for key, convert in (("when", bool), ("description", str)):
            if isinstance(table, dict) and callable(table.get(key)):
                functions[key][selector] = partial(_about_call, table.pop(key), convert)
    return {
        "interrupt_on": tables,
        "when": functions["when"],
        "description": functions["description"],
    }


def rule_settings(
    rules: Iterable[Rule] | None, limits: Iterable[Limit] | None
) -> wire.GivenSupervisorSettings:
    return {
        "rules": _tables("rules", rules),
        "limits": [_with_exact_max(limit) for limit in _tables("limits", limits)],
    }


def _tables(name: str, tables: Iterable[object] | None) -> list[Any]:
    if isinstance(tables, str | Mapping):
        raise InvalidSetting(f"`{name}` must be a list")
    expect(Iterable, **{name: tables})
    return list(tables or ())


def _with_exact_max(limit: Any) -> Any:
    """As a JSON number, it would be read as a float."""
    most = limit.get("max") if isinstance(limit, Mapping) else None
    return {**limit, "max": str(most)} if isinstance(most, Decimal | int) else limit


def emulation_settings(emulation: Emulation | None) -> wire.GivenSupervisorSettings:
    expect(Emulation, emulate=emulation)
    if emulation is None:
        return {}
    model = emulation.model
    table: wire.GivenEmulation = {
        "tools": emulation.tools,
        "fixtures": exact("fixtures", emulation.fixtures),
        "templates": emulation.templates,
        "recorded_run": emulation.recorded_run,
        "model": None if callable(model) else model,
    }
    return {"emulate": table, "emulator": partial(_emulate, model) if callable(model) else None}


def embedder_settings(embedder: Any, model: str | None) -> wire.GivenSupervisorSettings:
    """The `[embeddings]` table, if Rust is to run or call the model, or else a callable."""
    expect(str, embedding_model=model)
    if isinstance(embedder, str | os.PathLike):
        return {"embeddings": {"model": os.fspath(embedder)}}
    if embedder is None or isinstance(embedder, Mapping):
        return {"embeddings": cast(EmbeddingSettings | None, embedder)}
    return {"embedder": _embedding_function(embedder, model)}


def _embedding_function(embedder: Any, model: str | None) -> Callable[[str], list[float]]:
    """From a callable, or from an OpenAI or Ollama client."""
    if callable(embedder):
        return lambda text: [float(x) for x in call_now(partial(embedder, text))]
    if hasattr(embedder, "embed"):
        embed = partial(embedder.embed, model=model or "nomic-embed-text")
        return lambda text: list(call_now(partial(embed, input=text))["embeddings"][0])
    if hasattr(getattr(embedder, "embeddings", None), "create"):
        create = partial(embedder.embeddings.create, model=model or "text-embedding-3-small")
        return lambda text: list(call_now(partial(create, input=text)).data[0].embedding)
    raise InvalidSetting("`embedder` must be a model's name, a table, a callable or a client")


def _about_call(
    function: Callable[[Call], Any], convert: Callable[[Any], object], call: wire.StoredCall
) -> object:
    return convert(call_now(partial(function, Call(**call))))


def _emulate(model: Callable[[EmulationRequest], Any], asked: wire.EmulationRequest) -> object:
    request = EmulationRequest(
        call=Call(asked["tool"], asked["arguments"]),
        description=asked["description"],
        earlier=[(Call(it["tool"], it["arguments"]), it["result"]) for it in asked["earlier"]],
        prompt=asked["prompt"],
    )
    return call_now(partial(model, request))
