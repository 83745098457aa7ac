"""Checking an audit export, with no store."""

import os
from dataclasses import dataclass
from typing import Any

from leeway._wire import root


@dataclass(frozen=True, kw_only=True)
class AuditHead:
    """What an export's signature vouches for."""

    run: str
    length: int
    """How many events the chain has."""
    hash: str
    public_key: str

    @classmethod
    def _of(cls, wire: dict[str, Any]) -> "AuditHead":
        return cls(**{name: wire[name] for name in cls.__annotations__})


def verify_audit(path: str | os.PathLike[str], *, public_key: str | None = None) -> AuditHead:
    """Check an export. `AuditError` names the first broken link.

    With no `public_key` any signer is accepted, so whoever rewrote the file can have signed it too.
    """
    return AuditHead._of(root.ask("verify", path=path, public_key=public_key))
