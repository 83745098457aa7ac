"""What a tool seems to do, for one that does not say."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from leeway._records import EffectKind
from leeway._wire import root


@dataclass(frozen=True)
class Inference:
    """A likely effect kind, with its reason. Give it to a tool as `inferred`."""

    kind: EffectKind
    reason: str
    _evidence: dict[str, Any] = field(repr=False)

    @classmethod
    def from_http_method(cls, method: str) -> "Inference":
        """By what RFC 9110 promises of the method."""
        return cls._of(http_method=method)

    @classmethod
    def from_openapi(cls, method: str, operation: Mapping[str, Any]) -> "Inference":
        """By an OpenAPI Operation Object, and the method that it lies under."""
        return cls._of(openapi={"method": method, "operation": dict(operation)})

    @classmethod
    def from_mcp_annotations(cls, annotations: Mapping[str, Any] | None) -> "Inference":
        """By the `annotations` of an MCP tool, such as `readOnlyHint`."""
        return cls._of(mcp_annotations=dict(annotations or {}))

    @classmethod
    def _of(cls, **evidence: Any) -> "Inference":
        return cls(**root.ask("infer", evidence=evidence), _evidence=evidence)
