"""Prints how many steps a second one DBOS workflow records in the SQLite file that is named."""

import sys
import time

from dbos import DBOS  # type: ignore[import-not-found, unused-ignore]


def pay(invoice: str, amount: int) -> dict[str, str]:
    return {"receipt": invoice}


def pay_all(count: int) -> None:
    for number in range(count):
        step(f"inv-{number}", 120)


step, workflow = DBOS.step()(pay), DBOS.workflow()(pay_all)

if __name__ == "__main__":
    store, steps = f"sqlite:///{sys.argv[1]}", int(sys.argv[2])
    DBOS(config={"name": "bench", "system_database_url": store, "log_level": "ERROR"})
    DBOS.launch()
    workflow(10)
    started = time.perf_counter()
    workflow(steps)
    print(steps / (time.perf_counter() - started))
    DBOS.destroy()
