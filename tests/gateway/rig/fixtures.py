"""A fresh provider for each test, and gateways in front of it."""

import pytest

from .gateway import Gateway
from .provider import Provider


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
