"""No public name is ever taken away."""

import os
from pathlib import Path

import pytest
import surface


@pytest.mark.parametrize(
    "part", ["command_line", "configuration", "routes", "python", "typescript", "rust"]
)
def test_every_listed_name_exists_and_every_name_is_listed(part):
    file = Path(__file__).parent / "listed" / f"{part}.txt"
    listed, found = set(file.read_text("utf-8").splitlines()), set(getattr(surface, part)())
    if os.environ.get("LEEWAY_BLESS"):
        listed |= found
        file.write_text("".join(f"{name}\n" for name in sorted(listed)), "utf-8")
    assert found
    working = surface.rust_with_hidden() if part == "rust" else found
    assert listed - working == set(), "these are released, and must keep working"
    assert found - listed == set(), "if these are meant to be public, run with LEEWAY_BLESS=1"
