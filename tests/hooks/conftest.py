import pytest
from session import Session


@pytest.fixture(params=["claude-code", "codex", "gemini"])
def session(request, tmp_path):
    return Session(request.param, tmp_path)


@pytest.fixture
def claude(tmp_path):
    return Session("claude-code", tmp_path)
