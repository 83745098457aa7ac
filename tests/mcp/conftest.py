import pytest
from world import MODERN, TILL, World, tool


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def world(tmp_path):
    world = World(tmp_path)
    yield world
    world.close()


@pytest.fixture
def till(world):
    world.server = ["--", *TILL, "stdio"]
    world.offer(tool("pay"))
    return world


@pytest.fixture(params=[MODERN, "2025-11-25"])
def era(request):
    return request.param


@pytest.fixture(params=["stdio", "http"])
def transport(request, world):
    if request.param == "http":
        world.serve_http()
    return request.param
