"""The guide to a service, followed in an empty folder."""

import os
import sys
from pathlib import Path

from rig.guide import Guide


def test_the_guide_prints_what_it_shows(tmp_path):
    programs = Path(sys.executable).parent
    env = {
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(tmp_path),
        "USER": "ann",
    }
    (folder := tmp_path / "empty").mkdir()
    with Guide("service.md", folder, env, leeway=programs / "leeway") as guide:
        guide.follow(1, 2, 3, 4)
        again = "chat-1: refunded A-17\nchat-2: refunded A-17\nchat-3: refunded B-52"
        guide.run("python service.py", again)
        guide.run("leeway show chat-3", "…by ann: approved\n…")
        other = "import service; print(service.handle('chat-4', 'A-17', 25))"
        guide.run(f'python -c "{other}"', "…for the same operation with other arguments…")
