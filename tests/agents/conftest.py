import socket

import pytest
from rig.fixtures import gateway, provider, serve

__all__ = ["gateway", "provider", "serve"]


@pytest.fixture(autouse=True, scope="session")
def only_loopback():
    """The agents are other people's programs, and must have nothing else to reach."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.exit("start these tests with tests/agents/run", returncode=2)
