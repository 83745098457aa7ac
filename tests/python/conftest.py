import os
import sys
from pathlib import Path

import pytest
from leeway import Supervisor

HERE = Path(__file__).parent
sys.path[:0] = [str(HERE), str(HERE.parent / "gateway")]

os.environ.update(
    OPENAI_API_KEY="scripted",
    OPENAI_AGENTS_DISABLE_TRACING="true",
    LANGSMITH_TRACING="false",
    CREWAI_DISABLE_TELEMETRY="true",
    CREWAI_DISABLE_VERSION_CHECK="true",
    CREWAI_TRACING_ENABLED="false",
    OTEL_SDK_DISABLED="true",
    NO_PROXY="127.0.0.1",
    PYTHONPATH=os.pathsep.join(filter(None, [str(HERE), os.environ.get("PYTHONPATH")])),
)


def pytest_addoption(parser):
    parser.addoption(
        "--frameworks",
        default="langchain,langchain_async,langgraph,langgraph_tools,openai_agents,pydantic_ai,autogen",
        help="The drivers to test. CrewAI needs an environment of its own.",
    )


def pytest_generate_tests(metafunc):
    if "framework" in metafunc.fixturenames:
        metafunc.parametrize("framework", metafunc.config.getoption("frameworks").split(","))


@pytest.fixture(autouse=True)
def _private_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.delenv("LEEWAY_STORE", raising=False)


@pytest.fixture
def store(tmp_path):
    return f"sqlite:///{tmp_path}/leeway.db"


@pytest.fixture
def supervisor(store):
    return Supervisor(store)


@pytest.fixture
def provider(monkeypatch):
    from rig.provider import Provider

    with Provider() as provider:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/v1")
        yield provider
        assert provider.rejections == [], "the transcript must stay valid"
