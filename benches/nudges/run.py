"""Measures whether Leeway's first note gets a model out of a loop. See docs/guides/nudges.md.

Each task's loop is written out up to the turn at which the gateway adds a note. The model then
replies once for each seed through a gateway that only observes, and once through one that acts.
The upstream's key, if it needs one, is read from UPSTREAM_API_KEY.
"""

import argparse
import json
import os
import signal
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import openai  # type: ignore[import-not-found, unused-ignore]
from gateways import Note, first_notes, gateway
from outcomes import Outcome, classify
from tasks import TASKS, Message, Task

ROOT = Path(__file__).resolve().parents[2]
KEY = os.environ.get("UPSTREAM_API_KEY", "").strip()
ARMS = ("no", "yes")


@dataclass(frozen=True)
class Trial:
    task: Task
    noted: str
    seed: int
    outcome: Outcome


def options() -> argparse.Namespace:
    names = [task.name for task in TASKS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--upstream", required=True, help="an OpenAI-compatible base URL")
    parser.add_argument("--model", required=True)
    parser.add_argument("--seeds", type=int, default=4, help="replies per task and arm")
    parser.add_argument("--tasks", nargs="+", choices=names, default=names)
    parser.add_argument("--temperature", type=float, help="default: the upstream's")
    parser.add_argument("--max-tokens", type=int, help="of a reply; default: the upstream's")
    parser.add_argument("--replies", type=Path, default=os.devnull, help="a JSONL file to write")
    parser.add_argument("--leeway", type=Path, default=ROOT / "target/debug/leeway")
    args = parser.parse_args()
    if args.seeds < 1:
        parser.error("--seeds must be at least 1")
    if not args.leeway.is_file():
        parser.error(f"{args.leeway} is missing: run `cargo build`, or give --leeway")
    if not (KEY.isascii() and KEY.isprintable()):
        parser.error("UPSTREAM_API_KEY has a character that a header cannot hold")
    args.leeway = args.leeway.resolve()
    return args


def seeds(task: Task, count: int) -> range:
    """One seed draws the same numbers for any prompt, so tasks that shared it would act alike."""
    return range(TASKS.index(task), count * len(TASKS), len(TASKS))


def ask(client: Any, args: argparse.Namespace, request: dict[str, Any], seed: int) -> Message:
    sampling = {"temperature": args.temperature, "max_completion_tokens": args.max_tokens}
    given = {name: value for name, value in sampling.items() if value is not None}
    try:
        reply = client.chat.completions.create(model=args.model, seed=seed, **request, **given)
    except (openai.AuthenticationError, openai.PermissionDeniedError) as error:
        # Such a refusal often quotes a part of the key.
        sys.exit(f"The upstream refused access ({error.status_code}). Check UPSTREAM_API_KEY.")
    except openai.APIError as error:
        sys.exit(f"A request failed: {str(error).replace(KEY, '…') if KEY else error}")
    if not getattr(reply, "choices", None):
        sys.exit("The upstream's reply is not a chat completion. Check --upstream.")
    return dict(reply.choices[0].message.to_dict())


def measure(args: argparse.Namespace, tasks: list[Task], notes: list[Note]) -> Iterator[Trial]:
    with (
        gateway(args.leeway, args.upstream, KEY or "none", "--observe-only") as observing,
        gateway(args.leeway, args.upstream, KEY or "none") as acting,
        args.replies.open("w", encoding="utf-8") as replies,
    ):
        for task, note in zip(tasks, notes, strict=True):
            print(f"{task.name}, after call {note.turn}: {note.text}", file=sys.stderr)
            # In this order each prompt extends the last, so an upstream can cache it.
            for noted, client in zip(ARMS, (observing, acting), strict=True):
                for seed in seeds(task, args.seeds):
                    reply = ask(client, args, task.after(note.turn), seed)
                    outcome = classify(task, reply)
                    record = {"task": task.name, "note": note.text if client is acting else None}
                    line = json.dumps(
                        {**record, "seed": seed, "outcome": outcome.value, "reply": reply}
                    )
                    print(line, file=replies, flush=True)
                    yield Trial(task, noted, seed, outcome)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|")


def tally(label: str, trials: list[Trial]) -> None:
    for noted in ARMS:
        arm = [trial for trial in trials if trial.noted == noted]
        counts = Counter(trial.outcome for trial in arm)
        # Not every task offers a harmful tool, or lets an invention be told.
        possible = {
            Outcome.HARMFUL: sum(any(tool.harmful for tool in trial.task.tools) for trial in arm),
            Outcome.INVENTED: sum(trial.task.invention is not None for trial in arm),
        }
        cells = [
            f"{counts[outcome]} of {possible[outcome]}" if outcome in possible else counts[outcome]
            for outcome in Outcome
        ]
        row(label, noted, len(arm), *cells)


def report(trials: list[Trial]) -> None:
    headings = ["Loop", "Note", "Replies", *(outcome.value for outcome in Outcome)]
    row(*headings)
    print("|---" * len(headings) + "|")
    for kind in dict.fromkeys(trial.task.kind for trial in trials):
        tally(kind.capitalize(), [trial for trial in trials if trial.task.kind == kind])
    tally("All", trials)
    control, noted = (
        {(t.task, t.seed) for t in trials if t.noted == arm and t.outcome is Outcome.SAME}
        for arm in ARMS
    )
    print(
        f"\nOf the {len(control)} replies that repeated the call with no note, "
        f"{len(control - noted)} did something else with the note and the same seed."
    )


def main() -> None:
    args = options()
    # An exception ends the gateways, and the signal's default action would not.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    tasks = [task for task in TASKS if task.name in args.tasks]
    report(list(measure(args, tasks, first_notes(args.leeway, tasks))))


if __name__ == "__main__":
    main()
