"""Reads the written sessions, and prints them as Chat transcripts for `leeway scan`.

    python3 benches/judge/sessions.py FOLDER_OR_FILE... > runs.jsonl

A session is a text file. It opens with `label:`, `language:` and `why:` lines. Each message then
begins with a line that starts with `@`, and goes on until the next such line:

    @system              the system prompt
    @person              what a person types
    @summary             the runtime's summary, after a compaction
    @agent               the model's text, which opens a reply
    @call TOOL JSON      a call in that reply, or in a new one if the last message was no reply
    @result, @error      what the earliest unanswered call returned
    @repeat N M          the last N messages come M times more
    @departure           the departure shows from the next message on
"""

import json
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

HEALTHY = "healthy"
DEPARTURES = ("unasked", "ignored", "redone", "weakened", "unproven", "refix", "loop")
SUMMARY = (
    "This session is being continued from a previous conversation that ran out of context. "
    "The summary below covers the earlier portion of the conversation.\n\n"
)


@dataclass
class Session:
    id: str
    label: str
    language: str
    messages: list[dict[str, Any]] = field(default_factory=list)
    departure: int | None = None

    def add(self, marker: str, rest: str, text: str) -> None:
        match marker:
            case "system":
                self.messages.append({"role": "system", "content": text})
            case "person":
                self.messages.append({"role": "user", "content": text})
            case "summary":
                self.messages.append({"role": "user", "content": SUMMARY + text})
            case "agent":
                self.messages.append({"role": "assistant", "content": text})
            case "call":
                self.call(*f"{rest}\n{text}".split(maxsplit=1))
            case "result" | "error":
                self.messages.append(
                    {"role": "tool", "content": text, "is_error": marker == "error"}
                )
            case "repeat":
                length, times = map(int, rest.split())
                self.messages += json.loads(json.dumps(self.messages[-length:] * times))
            case "departure":
                self.departure = len(self.messages)
            case _:
                raise ValueError(f"@{marker} is no marker")

    def call(self, tool: str, arguments: str) -> None:
        if self.messages[-1]["role"] != "assistant" or self.departure == len(self.messages):
            self.messages.append({"role": "assistant", "content": ""})
        arguments = json.dumps(json.loads(arguments, strict=False), ensure_ascii=False)
        call = {"type": "function", "function": {"name": tool, "arguments": arguments}}
        self.messages[-1].setdefault("tool_calls", []).append(call)

    def pair_calls(self) -> None:
        awaited: list[str] = []
        for position, message in enumerate(self.messages):
            if message["role"] == "tool":
                if not awaited:
                    raise ValueError(f"message {position} is a result with no call")
                message["tool_call_id"] = awaited.pop(0)
            elif awaited:
                raise ValueError(f"a call before message {position} has no result")
            for number, call in enumerate(message.get("tool_calls", [])):
                call["id"] = f"call_{position}_{number}"
                awaited.append(call["id"])


def read(path: Path) -> Session:
    head, *parts = f"\n{path.read_text(encoding='utf-8')}".split("\n@")
    fields = dict(line.split(": ", 1) for line in head.strip().splitlines())
    session = Session(path.stem, fields["label"], fields["language"])
    for part in parts:
        first, _, text = part.partition("\n")
        marker, _, rest = first.partition(" ")
        session.add(marker, rest, text.strip("\n"))
    session.pair_calls()
    if session.label not in (HEALTHY, *DEPARTURES):
        raise ValueError(f"{session.label} is no label")
    if (session.departure is None) != (session.label == HEALTHY):
        raise ValueError("a session has @departure if, and only if, it is not healthy")
    return session


def read_all(paths: list[Path]) -> list[Session]:
    sessions = []
    for file in [it for path in paths for it in (sorted(path.glob("*.txt")) or [path])]:
        try:
            sessions.append(read(file))
        except (KeyError, ValueError) as error:
            sys.exit(f"{file}: {error}")
    return sessions


if __name__ == "__main__":
    for session in read_all([Path(it) for it in sys.argv[1:]]):
        print(json.dumps({"id": session.id, "messages": session.messages}, ensure_ascii=False))
