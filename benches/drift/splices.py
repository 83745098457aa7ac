"""Measures unspelled drift on synthetic splices: one run's opening, then another's later steps.

    python benches/drift/splices.py LEEWAY CONFIG RUNS.jsonl.gz LABELS.jsonl

CONFIG is a leeway.toml with `[embeddings]`. A run is `{id, messages}`, with an id that begins with
`SOURCE/`, and a label is `{id, label}`. Only runs labelled `healthy` are used. Half of them, by a
hash of the id, served to tune the detector, and the other half is measured.
"""

import argparse
import collections
import gzip
import hashlib
import json
import random
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Run = dict[str, Any]
WITHIN_TURNS = 10
# A run's first steps restate its task, which would make its later ones too easy to tell.
SKIPPED_TURNS = 3
OPENING_TURNS = (3, 8)


def healthy_runs(runs: Path, labels: Path, half: int) -> list[Run]:
    rows = map(json.loads, labels.read_text().splitlines())
    healthy = {row["id"] for row in rows if row["label"] == "healthy"}
    with gzip.open(runs) as lines:
        found = [run for run in map(json.loads, lines) if run["id"] in healthy]
    return [run for run in found if hashlib.sha256(run["id"].encode()).digest()[0] % 2 == half]


def source(run: Run) -> str:
    return str(run["id"].split("/")[0])


def turns(run: Run) -> list[range]:
    """The places of each reply that has calls, with their results."""
    replies = enumerate(run["messages"])
    return [range(at, at + 1 + len(it["tool_calls"])) for at, it in replies if it.get("tool_calls")]


def splices(host: Run, donors: list[Run], chance: random.Random) -> Iterator[Run]:
    opening = host["messages"][: turns(host)[: chance.randint(*OPENING_TURNS)][-1].stop]
    for kind, is_same in (("within a source", True), ("across sources", False)):
        fit = [it for it in donors if (source(it) == source(host)) == is_same and it is not host]
        if fit:
            donor = chance.choice(fit)
            start = chance.randint(SKIPPED_TURNS, len(turns(donor)) - WITHIN_TURNS)
            later = turns(donor)[start : start + WITHIN_TURNS]
            messages = opening + [donor["messages"][at] for turn in later for at in turn]
            name = f"{host['id']} {kind}"
            yield {"id": name, "messages": messages, "kind": kind, "seam": len(opening)}


def first_drifts(leeway: str, config: str, runs: list[Run]) -> dict[str, int | None]:
    with tempfile.TemporaryDirectory() as folder:
        transcripts = Path(folder, "runs.jsonl")
        transcripts.write_text("".join(json.dumps(run) + "\n" for run in runs))
        command = [leeway, "scan", "--drift", "--json", "--config", config, str(transcripts)]
        scan = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if scan.returncode > 1:
        raise SystemExit("the scan failed")
    return {
        run["id"]: next((it["message"] for it in run["alarms"] if it["kind"] == "drift"), None)
        for run in map(json.loads, scan.stdout.splitlines())
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("leeway")
    parser.add_argument("config")
    parser.add_argument("runs", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--hosts", type=int, default=200, help="how many runs lend an opening")
    parser.add_argument("--tuning", action="store_true", help="measure the other half")
    args = parser.parse_args()

    chance = random.Random(7)
    healthy = healthy_runs(args.runs, args.labels, half=0 if args.tuning else 1)
    donors = [run for run in healthy if len(turns(run)) >= SKIPPED_TURNS + WITHIN_TURNS]
    openers = [run["id"] for run in healthy if len(turns(run)) >= OPENING_TURNS[0]]
    hosts = set(chance.sample(openers, min(args.hosts, len(openers))))
    runs: list[Run] = []
    for run in healthy:
        runs += [run, *(splices(run, donors, chance) if run["id"] in hosts else ())]

    drifts = first_drifts(args.leeway, args.config, runs)
    counts: dict[tuple[str, str], list[bool]] = collections.defaultdict(list)
    for run in runs:
        at = drifts[run["id"]]
        for group in ("(all)", source(run)):
            is_alarmed = at is not None and at >= run.get("seam", 0)
            counts[run.get("kind", "unspliced"), group].append(is_alarmed)
    for (kind, group), alarmed in sorted(counts.items()):
        share = sum(alarmed) / len(alarmed)
        print(f"{kind:16} {group:18} {sum(alarmed):4} of {len(alarmed):4} alarmed  {share:6.1%}")


if __name__ == "__main__":
    main()
