"""The former home of `Run`."""

from leeway._supervisor import Run

__all__ = ["Run"]
