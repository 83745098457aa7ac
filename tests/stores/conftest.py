import uuid
from contextlib import ExitStack
from functools import cache

import pytest
from servers import serving


@pytest.fixture(scope="session")
def server():
    """Gives the server of a kind, which starts when it is first needed."""
    with ExitStack() as stack:
        yield cache(lambda kind: stack.enter_context(serving(kind)))


@pytest.fixture
def new_store(server, tmp_path):
    def new_store(kind):
        if kind in ("sqlite", "rocksdb"):
            return f"{kind}:///{tmp_path}/{uuid.uuid4().hex}"
        return server(kind).new_store()

    return new_store
