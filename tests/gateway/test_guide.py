"""The guide to a team's gateway, followed in an empty folder."""

import os
import socket

from rig.guide import Guide


def test_the_guide_prints_what_it_shows(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        gateway, model = (str(it.getsockname()[1]) for it in (a, b))
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "USER": "ann"}
    env |= {"LEEWAY_LISTEN": f"127.0.0.1:{gateway}", "LEEWAY_CONSOLE": "127.0.0.1:0"}
    ports = {":8000": f":{gateway}", ":9000\n": f":{model}\n", " 9000)": f" {model})"}
    (folder := tmp_path / "empty").mkdir()
    servers = ("python3 model.py", "leeway serve")
    with Guide("team-gateway.md", folder, env, ports, servers) as guide:
        guide.follow(1, 2, 3, 4)
    assert (tmp_path / "python3.log").read_text().count("POST /v1/chat/completions") == 2
