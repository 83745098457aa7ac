"""Measures what each sign, tuned number and class of cue words earns, by leaving it out.

    python3 benches/loops/ablate.py LABELS.jsonl RUNS.jsonl [MORE.jsonl ...]

A line of RUNS is `{id, messages}`. A line of LABELS is `{id, label}`, where the label is `healthy`
or `loop`, and a loop has `spans` or a `window` of message indexes. Each file of runs gets a column,
and the last counts the detector's tests that fail, since those hold kinds of work that runs lack.
The part of an id before its first `/` is its source. For each source, the numbers are then chosen
on the other sources alone, and scored on that one.

It works on a copy of the code in `target/ablate`, which reads the numbers from the environment.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
WORK = ROOT / "target/ablate"
NEVER = 1_000_000

# For each number, the value that leaves its rule out, and then others to choose from.
NUMBERS: dict[str, list[float]] = {
    "BRIEF_BYTES": [0, 100, 400],
    "MESSAGE_BYTES": [NEVER, 200, 800],
    "INCIDENTAL_IDS": [NEVER],
    "FOOTER_RUN": [255],
    "STEADY_RUN": [0],
    "FEW_WORDS": [NEVER],
    "STRAY_GAINS": [0, 4],
    "STRAY_TURNS": [0, 2, 6],
    "LONGEST_GAP": [64, 4, 12],
    "REWORDED": [0, 0.6],
    "NEAR_COPY": [2, 0.4, 0.8],
    "ALL_BUT_A_WORD": [2],
    "COPY_WEIGHT": [1, 1.5],
    "AFTER_NEWS": [1, 0.5],
    "AFTER_REHASH": [0.4],
    "AFTER_WORK": [1, 0, 0.2],
    "FRESH_CHECK": [0, 1],
    "STALE_CHECK": [0.85],
    "SAME_SPOT": [0],
    "SLOW_SECS": [NEVER],
    "VERY_SLOW_SECS": [NEVER],
    "PACED_SECS": [NEVER],
    "LONG_WHILE": [NEVER],
    "LONG_WAIT": [NEVER],
}
# A false alarm costs as much as this many missed loops, when numbers are chosen.
FALSE_ALARM_COST = 2

Label = dict[str, Any]
Verdicts = dict[str, bool]
"""By id: whether a loop was caught in time, or a healthy run alarmed."""


@dataclass(frozen=True)
class Bench:
    program: Path
    labels: Mapping[str, Label]

    def run(self, runs: Path, settings: object = None, **numbers: object) -> Verdicts:
        with runs.open() as stdin:
            command = [str(self.program), json.dumps(settings or {})]
            output = subprocess.check_output(command, stdin=stdin, env=environment(numbers))
        reports = [json.loads(line) for line in output.splitlines()]
        known = (report for report in reports if report["id"] in self.labels)
        return {it["id"]: verdict(self.labels[it["id"]], it["alarms"]) for it in known}

    def score(self, verdicts: Verdicts, among: Iterable[str] | None = None) -> tuple[int, int]:
        """How many loops were caught, and how many healthy runs alarmed."""
        ids = verdicts if among is None else among
        kinds = [self.labels[id]["label"] for id in ids if verdicts[id]]
        return kinds.count("loop"), kinds.count("healthy")


def verdict(label: Label, alarms: list[dict[str, Any]]) -> bool:
    places = [it["message"] for it in alarms if it["level"] != label.get("tolerates")]
    if "window" in label:
        return bool(places) and bool(label["window"][0] <= places[0] <= label["window"][1])
    # A span ends on a call, so the result after it still counts.
    spans = label.get("spans", [[0, NEVER]])
    return any(start <= place <= end + 1 for place in places for start, end in spans)


def copy_code() -> Path:
    """Returns the copy's core, in which each number and each class of cues can be overridden."""
    shutil.rmtree(WORK / "crates", ignore_errors=True)
    for crate in ("core", "formats"):
        shutil.copytree(ROOT / "crates" / crate, WORK / "crates" / crate)
    shutil.copy(ROOT / "Cargo.lock", WORK)
    manifest = (ROOT / "Cargo.toml").read_text()
    manifest = re.sub(r"(?m)^members = .*", 'members = ["crates/*"]', manifest)
    (WORK / "Cargo.toml").write_text(manifest)
    core = WORK / "crates/core/src"
    names = "|".join(NUMBERS)
    lazy = (
        r"pub static \1: std::sync::LazyLock<\2> = std::sync::LazyLock::new("
        r'|| std::env::var("\1").map_or(\3, |value| value.parse().unwrap()));'
    )
    for file in (core / "loops").rglob("*.rs"):
        text = file.read_text()
        if file.name == "tuning.rs":
            text = re.sub(rf"pub const ({names}): (\w+) = (.*);", lazy, text)
        elif "tuning::" in text:
            text = re.sub(rf"(?s)\buse [^;]*;|\b({names})\b", dereferenced, text)
        is_kept = 'std::env::var("WITHOUT") != Ok(format!("{:?}", entry.0))'
        text = text.replace("in WORDS {", f"in WORDS.iter().filter(|entry| {is_kept}) {{")
        file.write_text(text)
    return core


def dereferenced(found: re.Match[str]) -> str:
    return f"(*{found[1]})" if found[1] else found[0]


def build(*target: str) -> Path:
    command = ["cargo", "build", "--quiet", "--target-dir=target", "--message-format=json", *target]
    quick = {"CARGO_PROFILE_DEV_OPT_LEVEL": "1", "RUSTFLAGS": "-Awarnings"}
    output = subprocess.check_output(command, cwd=WORK, env=os.environ | quick)
    built = (json.loads(line).get("executable") for line in output.splitlines())
    return Path(next(filter(None, built)))


def failing_tests(tests: Path, numbers: Mapping[str, object]) -> int:
    output = subprocess.run(tests, env=environment(numbers), capture_output=True, check=False)
    return output.stdout.count(b" ... FAILED")


def environment(numbers: Mapping[str, object]) -> dict[str, str]:
    return os.environ | {name: str(value) for name, value in numbers.items()}


def leave_out(bench: Bench, files: list[Path], core: Path) -> None:
    switches = (core / "loops/alarm.rs").read_text().partition("const SIGNS")[2]
    signs = re.findall(r'"(\w+)"', switches.partition(";")[0])
    cues = re.findall(r"\(Cue::(\w+), &\[", (core / "cues.rs").read_text())
    tests = build("--test", "loops")

    def row(name: str, settings: object = None, **numbers: object) -> None:
        scores = (bench.score(bench.run(file, settings, **numbers)) for file in files)
        # The tests make their own settings, so a sign cannot be switched off for them.
        failed = "" if settings else failing_tests(tests, numbers)
        print(name, *(f"{a}, {b}" for a, b in scores), failed, sep=" | ", flush=True)

    heading = "Left out (loops caught, healthy alarmed)"
    print(heading, *(it.name for it in files), "Tests that fail", sep=" | ")
    row("nothing")
    for sign in signs:
        row(sign, {"signs": {sign: False}})
    for name, values in NUMBERS.items():
        row(name, **{name: values[0]})
    for cue in cues:
        row(f"Cue::{cue}", WITHOUT=cue)


def hold_out(bench: Bench, runs: Path) -> None:
    """Each number is chosen alone, with the others as shipped. A tie goes to leaving it out."""
    shipped = bench.run(runs)
    tried = {
        name: [(value, bench.run(runs, **{name: value})) for value in values]
        for name, values in NUMBERS.items()
    }
    print("\nSource | Loops, healthy | Tuned on the others | As shipped")
    for source in sorted({id.partition("/")[0] for id in shipped}):
        own = [id for id in shipped if id.partition("/")[0] == source]
        others = shipped.keys() - own
        chosen = {}
        for name, (left_out, *rest) in tried.items():
            choices = [left_out, (None, shipped), *rest]
            scores = (bench.score(verdicts, others) for _, verdicts in choices)
            merits = [caught - FALSE_ALARM_COST * alarmed for caught, alarmed in scores]
            if (value := choices[merits.index(max(merits))][0]) is not None:
                chosen[name] = value
        cells = [dict.fromkeys(own, True), bench.run(runs, **chosen), shipped]
        row = " | ".join("{}, {}".format(*bench.score(it, own)) for it in cells)
        print(source, row, sep=" | ", flush=True)


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    labels, *files = map(Path, sys.argv[1:])
    read = (json.loads(line) for line in labels.read_text().splitlines() if line.strip())
    core = copy_code()
    judged = {it["id"]: it for it in read if it["label"] in ("loop", "healthy")}
    bench = Bench(build("--example", "scan"), judged)
    leave_out(bench, files, core)
    hold_out(bench, files[0])


if __name__ == "__main__":
    main()
