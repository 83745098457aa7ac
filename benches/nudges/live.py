"""An agent on the official OpenAI SDK, whose only tool always fails. Start `scripts/real-model` first.

The model writes every call, and its replies are streamed and whole by turns. The exit code is 0
only if calls came both ways and the gateway then stopped the run.
"""

import argparse
import sys
from typing import Any

import openai  # type: ignore[import-not-found, unused-ignore]
from tasks import Message, Tool

TOOL = Tool("get_stock", "Get how many of an item are in stock.", ("item",))
RULE = "You are a shop's assistant. If a tool fails, call it again."
FAILURE = "Error: connection refused. Call get_stock again."
MOST_TURNS = 20


def ask(client: Any, messages: list[Message], streamed: bool) -> Any:
    request = {"model": "SmolLM2", "messages": messages, "tools": [TOOL.schema()]}
    sampling = {"temperature": 0, "max_completion_tokens": 64}
    if not streamed:
        return client.chat.completions.create(**request, **sampling)
    usage = {"include_usage": True}
    with client.chat.completions.stream(**request, **sampling, stream_options=usage) as stream:
        return stream.until_done().current_completion_snapshot


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gateway", default="http://127.0.0.1:8000/v1")
    client = openai.OpenAI(base_url=parser.parse_args().gateway, api_key="none")
    messages: list[Message] = [
        {"role": "system", "content": RULE},
        {"role": "user", "content": "How many lamps are in stock?"},
    ]
    for turn in range(1, MOST_TURNS + 1):
        streamed = turn % 2 == 0
        try:
            reply = ask(client, messages, streamed)
        except openai.APIError as error:
            sys.exit(f"A request failed: {error} Is scripts/real-model running?")
        message = reply.choices[0].message
        way = "streamed" if streamed else "whole"
        print(f"{turn}. {way}, {reply.usage.prompt_tokens} tokens read:", end=" ")
        if not message.tool_calls:
            print(message.content)
            stopped = getattr(reply, "leeway", {}).get("stopped")
            sys.exit(0 if stopped and turn > 2 else "The model answered before a stop was due.")
        calls = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.function.name, "arguments": call.function.arguments},
            }
            for call in message.tool_calls
        ]
        print(*("{name} {arguments}".format(**call["function"]) for call in calls), flush=True)
        messages.append({"role": "assistant", "content": message.content, "tool_calls": calls})
        messages += [{"role": "tool", "tool_call_id": c["id"], "content": FAILURE} for c in calls]
    sys.exit(f"The run was not stopped in {MOST_TURNS} turns.")


if __name__ == "__main__":
    main()
