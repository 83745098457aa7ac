"""A fresh provider for each test, and gateways in front of it."""

import subprocess

import pytest

from .gateway import LEEWAY, Gateway
from .guarding import RULES, Bank, Person
from .provider import PATIENCE, Provider


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture
def serve(provider, tmp_path):
    """Starts a gateway. All providers' addresses are replaced, so none can leave this machine."""
    started = []

    def start(*flags, config="", env=None, anthropic=provider):
        upstreams = f'openai_upstream = "{provider.url}"\nanthropic_upstream = "{anthropic.url}"'
        upstreams += f'\ngemini_upstream = "{provider.url}"\nchatgpt_upstream = "{provider.url}"'
        config = config if "[gateway]" in config else f"[gateway]\n{config}"
        config = config.replace("[gateway]", f"[gateway]\n{upstreams}")
        started.append(Gateway(tmp_path / f"gateway-{len(started)}", flags, config, env))
        started[-1].start()
        return started[-1]

    yield start
    for gateway in started:
        gateway.kill()
        assert "panicked" not in gateway.log


@pytest.fixture
def gateway(serve):
    return serve()


@pytest.fixture
def store(tmp_path):
    """A store that exists, for gateways and commands to share."""
    (tmp_path / "leeway.db").touch()
    return {"LEEWAY_STORE": f"sqlite:///{tmp_path}/leeway.db"}


@pytest.fixture
def leeway(store, tmp_path):
    def run(*words):
        env = {"HOME": str(tmp_path), "USER": "ann", **store}
        return subprocess.check_output([LEEWAY, *words], env=env, cwd=tmp_path, text=True)

    return run


@pytest.fixture
def guard(serve, store):
    """Starts a gateway that guards calls. Each is a replica of the others."""

    def start(rules=RULES, wait=PATIENCE, more=""):
        config = f"{rules}\n[gateway]\napproval_wait_secs = {wait}\n{more}"
        return serve("--guard-calls", config=config, env=store)

    return start


@pytest.fixture
def person(leeway):
    return Person(leeway)


@pytest.fixture
def bank():
    return Bank()
