import pytest
from programs import raise_loopback
from rig.provider import Provider
from session import Session


@pytest.fixture(params=["claude-code", "codex", "gemini"])
def session(request, tmp_path):
    return Session(request.param, tmp_path)


@pytest.fixture
def claude(tmp_path):
    return Session("claude-code", tmp_path)


@pytest.fixture
def provider():
    raise_loopback()
    with Provider() as provider:
        yield provider


@pytest.fixture
def start(tmp_path, provider):
    def start(kind):
        agent = kind(tmp_path, provider)
        agent.leeway("hook", "install", agent.name)
        return agent

    return start
