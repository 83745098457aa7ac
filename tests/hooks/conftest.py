import fcntl
import socket
import struct

import pytest
from rig.provider import Provider
from session import Session

SIOCSIFFLAGS, IFF_UP = 0x8914, 1


@pytest.fixture(params=["claude-code", "codex", "gemini"])
def session(request, tmp_path):
    return Session(request.param, tmp_path)


@pytest.fixture
def claude(tmp_path):
    return Session("claude-code", tmp_path)


@pytest.fixture
def provider():
    # They are other people's programs, and must have nothing else to reach.
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run tests/hooks/suite"
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    with Provider() as provider:
        yield provider


@pytest.fixture
def start(tmp_path, provider):
    def start(kind):
        agent = kind(tmp_path, provider)
        agent.leeway("hook", "install", agent.name)
        return agent

    return start
