"""The scenarios that every SDK plays."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "scenarios"


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.json")), ids=lambda path: path.stem)
def test_scenario(path, tmp_path):
    scenario, world = json.loads(path.read_text(encoding="utf-8")), tmp_path / "world"
    world.touch()
    for place, steps in enumerate(scenario["attempts"]):
        command = [sys.executable, FOLDER / "player.py", path, str(place)]
        ended = subprocess.run(command, cwd=tmp_path, check=False, timeout=60)
        assert ended.returncode == (-signal.SIGKILL if steps[-1].get("dies") else 0)
    assert len(world.read_text().splitlines()) == scenario["writes"]
