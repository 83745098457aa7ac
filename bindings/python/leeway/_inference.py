"""What a tool seems to do, for one that does not say."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from leeway import _generated as wire
from leeway._errors import expect
from leeway._records import EffectKind
from leeway._wire import root


@dataclass(frozen=True)
class Inference:
    """A likely effect kind, with its reason. Give it to a tool as `inferred`."""

    kind: EffectKind
    reason: str
    _evidence: wire.GivenEvidence = field(repr=False)

    @classmethod
    def from_http_method(cls, method: str) -> "Inference":
        """By what RFC 9110 promises of the method."""
        expect(str, method=method)
        return cls._of({"http_method": method})

    @classmethod
    def from_openapi(cls, method: str, operation: Mapping[str, Any]) -> "Inference":
        """By an OpenAPI Operation Object, and the method that it lies under."""
        expect(Mapping, operation=operation)
        return cls._of({"openapi": {"method": method, "operation": operation}})

    @classmethod
    def from_mcp_annotations(cls, annotations: Mapping[str, Any] | None) -> "Inference":
        """By the `annotations` of an MCP tool, such as `readOnlyHint`."""
        expect(Mapping, annotations=annotations)
        return cls._of({"mcp_annotations": annotations or {}})

    @classmethod
    def _of(cls, evidence: wire.GivenEvidence) -> "Inference":
        return cls(**root.infer(evidence=evidence), _evidence=evidence)
