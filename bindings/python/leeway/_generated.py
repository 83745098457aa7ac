"""The wire's types matter only to type checkers. `scripts/generate-types` writes their stub."""

from typing import Any


def __getattr__(_name: str) -> Any:
    return object
