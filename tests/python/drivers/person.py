"""For frameworks that cannot pause: the run waits while a person decides elsewhere."""

import threading
import time
from contextlib import contextmanager


@contextmanager
def editing(supervisor, edit):
    if edit is None:
        yield
        return

    def decide():
        while not supervisor.reviews():
            time.sleep(0.01)
        supervisor.edit(supervisor.reviews()[0], edit)

    threading.Thread(target=decide, daemon=True).start()
    with supervisor.run("thread", wait=60):
        yield
