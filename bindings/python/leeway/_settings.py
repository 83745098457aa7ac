"""What a supervisor can be told: approvals, emulation and embedders."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from typing_extensions import TypedDict

from leeway._call import Call
from leeway._errors import InvalidSetting
from leeway._io import call_now
from leeway._values import Json, encode
from leeway._wire import members

Callables = dict[str, Callable[[Any], object]]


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
    model: Mapping[str, Any] | Callable[[EmulationRequest], Any] | None = field(
        default=None, kw_only=True
    )
    """The `[emulate.model]` table of `leeway.toml`, or a callable."""


def wire_interrupts(rules: Mapping[str, bool | Interrupt], callables: Callables) -> dict[str, Any]:
    wire = {}
    for selector, rule in rules.items():
        table: Any = dict(rule) if isinstance(rule, Mapping) else rule
        wire[selector] = entry = {"table": table}
        for key, convert in (("when", bool), ("description", str)):
            if isinstance(table, dict) and callable(table.get(key)):
                entry[key] = f"{key} {selector}"
                callables[entry[key]] = partial(_about_call, table.pop(key), convert)
    return wire


def wire_emulation(emulation: Emulation | None, callables: Callables) -> Json | None:
    if emulation is None:
        return None
    model = emulation.model
    if callable(model):
        callables["emulate"], model = partial(_emulate, model), None
    return members(
        tools=emulation.tools,
        fixtures=encode(emulation.fixtures),
        templates=dict(emulation.templates),
        recorded_run=emulation.recorded_run,
        model=model and dict(model),
    )


def wire_embedder(embedder: Any, model: str | None, callables: Callables) -> dict[str, Any] | None:
    """The `[embeddings]` table, if Rust is to run or call the model. Else it adds a callable."""
    if isinstance(embedder, str | os.PathLike):
        return {"model": embedder}
    if isinstance(embedder, Mapping):
        return dict(embedder)
    if embedder is not None:
        callables["embed"] = _embedding_function(embedder, model)
    return None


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
    raise InvalidSetting("an embedder is a model's name, a table, a callable or a client")


def _about_call(
    function: Callable[[Call], Any], convert: Callable[[Any], object], call: list[Any]
) -> object:
    return convert(call_now(partial(function, Call(*call))))


def _emulate(model: Callable[[EmulationRequest], Any], wire: dict[str, Any]) -> object:
    request = EmulationRequest(
        call=Call(wire["tool"], wire["arguments"]),
        description=wire["description"],
        earlier=[(Call(tool, arguments), result) for tool, arguments, result in wire["earlier"]],
        prompt=wire["prompt"],
    )
    return call_now(partial(model, request))
