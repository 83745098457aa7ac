"""The scenarios that need a leeway.toml."""

import pytest
from test_scenarios import FOLDER
from test_scenarios import test_scenario as play


@pytest.mark.parametrize("path", sorted(FOLDER.glob("configured/*.json")), ids=lambda it: it.stem)
def test_scenario(path, tmp_path):
    play(path, tmp_path)
