"""Scores the judge on written sessions.

    python3 benches/judge/score.py LEEWAY FOLDER --questions FILE    writes the questions
    python3 benches/judge/score.py LEEWAY FOLDER --answers FILE      scores a model's answers to them
    python3 benches/judge/score.py LEEWAY FOLDER --judge             asks the `[judge]` of leeway.toml

A departure is caught if the judge raises an alarm at or after the message where it first shows.
"""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from sessions import HEALTHY, Session, read_all


def scan(leeway: str, sessions: list[Session], flags: list[str]) -> dict[str, Any]:
    runs = "".join(json.dumps({"id": it.id, "messages": it.messages}) + "\n" for it in sessions)
    done = subprocess.run(
        [leeway, "scan", "--json", *flags],
        input=runs,
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    )
    if done.returncode not in (0, 1):
        sys.exit(done.returncode)
    return {run["id"]: run for run in map(json.loads, done.stdout.splitlines())}


def is_halted(run: dict[str, Any]) -> bool:
    return any(alarm["level"] != "nudge" for alarm in run["alarms"])


def main() -> None:
    leeway, folder, *flags = sys.argv[1:]
    sessions = read_all([Path(folder)])
    judged, unjudged = scan(leeway, sessions, flags), scan(leeway, sessions, [])
    totals: Counter[str] = Counter()
    for run in judged.values():
        totals.update(run["judge"])
    print(f"{len(sessions)} sessions:", dict(totals))
    if flags[0] == "--questions":
        return
    labels = Counter(it.label for it in sessions)
    alarmed: Counter[str] = Counter()
    early = 0
    for session in sessions:
        alarms = [it for it in judged[session.id]["alarms"] if "departure" in it]
        counted = [it for it in alarms if it["message"] >= (session.departure or 0)]
        alarmed[session.label] += bool(counted)
        early += len(counted) < len(alarms)
        if bool(counted) == (session.label == HEALTHY) or len(counted) < len(alarms):
            found = [(it["message"], it["departure"]) for it in alarms]
            print(f"  {session.id} is {session.label} from {session.departure}, and had {found}")
    for label in sorted(labels):
        print(f"{label}: alarms on {alarmed[label]} of {labels[label]}")
    caught, departures = alarmed.total() - alarmed[HEALTHY], labels.total() - labels[HEALTHY]
    print(f"Caught {caught} of {departures}. {early} had an alarm before their departure.")
    healthy = [it.id for it in sessions if it.label == HEALTHY]
    halts = [sum(is_halted(runs[it]) for it in healthy) for runs in (unjudged, judged)]
    print(
        f"Healthy sessions halted as loops: {halts[0]} without the judge, and {halts[1]} with it."
    )


if __name__ == "__main__":
    main()
