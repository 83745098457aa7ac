"""Ordinary agent loops on the official SDKs. They know nothing of Leeway."""

import json
import ssl
import uuid
from dataclasses import dataclass

import anthropic
import httpx2
import openai
from google import genai

from .gateway import CHAT, GEMINI, MESSAGES, RESPONSES, hello
from .provider import PATIENCE

KEY = "sk-test-credential"
MOST_TURNS = 60
API_ERRORS = openai.APIError, anthropic.APIError, genai.errors.APIError
# Loading the system's roots for each client would take most of the suite's time.
NO_ROOTS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


@dataclass
class Said:
    """A reply as the SDK gave it. `marks` holds the fields that the SDK does not know."""

    text: str
    calls: list
    marks: dict
    tokens: int | None


def client(sdk, kind, url, key, headers, patience):
    http = sdk.DefaultHttpxClient(trust_env=False, verify=NO_ROOTS)
    options = {"max_retries": 0, "timeout": patience, "default_headers": headers}
    return kind(base_url=url, api_key=key, http_client=http, **options)


class Agent:
    """With `streams`, it uses the SDK's stream helper, which checks and assembles the events."""

    def __init__(self, url, streams=False, key=KEY, headers=None, patience=PATIENCE):
        self.streams, self.history, self.requests = streams, [], 0
        self.options = key, headers, patience
        self.connect(url)

    def connect(self, url):
        self.openai = client(openai, openai.OpenAI, f"{url}/v1", *self.options)
        self.anthropic = client(anthropic, anthropic.Anthropic, url, *self.options)

    def state(self):
        """What it would save, to resume from."""
        return {name: vars(self)[name] for name in {"history", "previous"} & set(vars(self))}

    @classmethod
    def hello(cls):
        """The route and the body of a first request for a stream."""
        return cls.route, hello(cls.route, stream=True)

    def run(self, task, tool=None):
        """Works on `task` until a reply has no call, and returns that reply."""
        self.add_task(task)
        return self.carry_on(tool)

    def add_task(self, task):
        self.history.append({"role": "user", "content": task})

    def carry_on(self, tool):
        for _ in range(MOST_TURNS):
            self.requests += 1
            said = self.ask()
            if not said.calls:
                return said
            self.add_results([(call, tool(arguments)) for call, arguments in said.calls])
        raise AssertionError("the agent neither finished nor was stopped")


class Chat(Agent):
    route = CHAT

    def ask(self):
        request = {"model": "scripted", "messages": self.history}
        if self.streams:
            usage = {"include_usage": True}
            with self.openai.chat.completions.stream(**request, stream_options=usage) as stream:
                chunks = [event.chunk for event in stream if event.type == "chunk"]
                reply = stream.get_final_completion()
        else:
            chunks = [reply := self.openai.chat.completions.create(**request)]
        message = reply.choices[0].message
        self.history.append(message.to_dict(exclude_none=True))
        calls = [(c.id, json.loads(c.function.arguments)) for c in message.tool_calls or []]
        return Said(message.content, calls, marks(chunks), reply.usage and reply.usage.total_tokens)

    def add_results(self, results):
        self.history += [{"role": "tool", "tool_call_id": c, "content": r} for c, r in results]


class Messages(Agent):
    route = MESSAGES

    def ask(self):
        request = {"model": "scripted", "max_tokens": 1000, "messages": self.marked_for_cache()}
        request["extra_body"] = self.continuation()
        if self.streams:
            with self.anthropic.messages.stream(**request) as stream:
                events = [event for event in stream if event.type == "message_delta"]
                reply = stream.get_final_message()
        else:
            events = [reply := self.anthropic.messages.create(**request)]
        assert reply.stop_reason in ("end_turn", "tool_use")
        self.remember(reply)
        text = "".join(block.text for block in reply.content if block.type == "text")
        calls = [(block.id, block.input) for block in reply.content if block.type == "tool_use"]
        tokens = reply.usage.input_tokens + reply.usage.output_tokens
        return Said(text, calls, marks(events), tokens)

    def continuation(self):
        return {}

    def remember(self, reply):
        content = [block.to_dict(exclude_none=True) for block in reply.content]
        self.history.append({"role": "assistant", "content": content})

    def marked_for_cache(self):
        """The mark moves to each request's last block, which turns a string into a list."""
        *earlier, last = self.history
        content = last["content"]
        *kept, block = [{"type": "text", "text": content}] if isinstance(content, str) else content
        marked = {**block, "cache_control": {"type": "ephemeral"}}
        return [*earlier, {**last, "content": [*kept, marked]}]

    def add_results(self, results):
        content = [{"type": "tool_result", "tool_use_id": c, "content": r} for c, r in results]
        self.history.append({"role": "user", "content": content})


class Thread(Messages):
    """Leaves the history to the provider, and names the previous message."""

    previous = None

    def continuation(self):
        going_on = {"type": "continue", "previous_message_id": self.previous}
        return {"thread": going_on if self.previous else {"type": "create"}}

    def remember(self, reply):
        self.history, self.previous = [], reply.id


class Gemini(Agent):
    """Keeps each frame of a stream as a turn of its own, as the SDK's chat does."""

    route = GEMINI

    def connect(self, url):
        key, headers, patience = self.options
        hooks = {"response": [self.keep_bytes]}
        http = httpx2.Client(trust_env=False, verify=NO_ROOTS, timeout=patience, event_hooks=hooks)
        options = {
            "base_url": url,
            "headers": headers,
            "httpx_client": http,
            "timeout": patience * 1000,
        }
        options["async_client_args"] = options["client_args"] = {"verify": NO_ROOTS}
        self.google = genai.Client(api_key=key, http_options=options)

    def keep_bytes(self, response):
        """The SDK drops the fields that it does not know."""
        chunks, self.received = response.iter_bytes, b""

        def kept(*args, **options):
            for chunk in chunks(*args, **options):
                self.received += chunk
                yield chunk

        response.iter_bytes = kept

    def add_task(self, task):
        self.history.append({"role": "user", "parts": [{"text": task}]})

    def ask(self):
        request = {"model": "scripted", "contents": self.history}
        if self.streams:
            frames = list(self.google.models.generate_content_stream(**request))
        else:
            frames = [self.google.models.generate_content(**request)]
        assert frames[-1].candidates[0].finish_reason == "STOP"
        contents = [frame.candidates[0].content for frame in frames]
        self.history += [
            it.model_dump(mode="json", exclude_none=True) for it in contents if it.parts
        ]
        parts = [part for content in contents for part in content.parts or []]
        text = "".join(part.text for part in parts if part.text and not part.thought)
        calls = [
            (part.function_call, part.function_call.args) for part in parts if part.function_call
        ]
        last = json.loads(self.received.strip().split(b"\n")[-1].removeprefix(b"data:"))
        marks = {name: last[name] for name in ("leeway", "loopshield") if name in last}
        usage = frames[-1].usage_metadata
        return Said(text, calls, marks, usage and usage.total_token_count)

    def add_results(self, results):
        parts = [
            {
                "function_response": {
                    "id": call.id,
                    "name": call.name,
                    "response": {"result": result},
                }
            }
            for call, result in results
        ]
        self.history.append({"role": "user", "parts": parts})


class Responses(Agent):
    """Sends the whole history each time."""

    route = RESPONSES

    def ask(self):
        request = {"model": "scripted", "input": self.history, **self.continuation()}
        if self.streams:
            with self.openai.responses.stream(**request) as stream:
                reply = stream.get_final_response()
        else:
            reply = self.openai.responses.create(**request)
        assert reply.status == "completed"
        self.remember(reply)
        calls = [item for item in reply.output if item.type == "function_call"]
        calls = [(call.call_id, json.loads(call.arguments)) for call in calls]
        tokens = reply.usage and reply.usage.total_tokens
        return Said(reply.output_text, calls, marks([reply]), tokens)

    def continuation(self):
        return {"store": False}

    def remember(self, reply):
        self.history += [item.to_dict(exclude_none=True) for item in reply.output]

    def add_results(self, results):
        kind = "function_call_output"
        self.history += [{"type": kind, "call_id": c, "output": r} for c, r in results]


class References(Responses):
    """Sends the model's earlier items by their ids, as the Vercel AI SDK does."""

    def continuation(self):
        return {}

    def remember(self, reply):
        self.history += [{"type": "item_reference", "id": item.id} for item in reply.output]


class PreviousResponse(Responses):
    """Leaves the history to the provider, and names the previous response."""

    previous = openai.omit

    def continuation(self):
        return {"previous_response_id": self.previous}

    def remember(self, reply):
        self.history, self.previous = [], reply.id


class Conversation(PreviousResponse):
    """Leaves the history to the provider, and names a conversation."""

    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self.conversation = f"conv_{uuid.uuid4().hex}"

    def continuation(self):
        return {"conversation": self.conversation}


def marks(parts):
    return {name: value for part in parts for name, value in (part.model_extra or {}).items()}


WHOLE_HISTORY = [Chat, Messages, Responses, Gemini]
HELD_HISTORY = [PreviousResponse, Conversation, Thread]
EVERY_KIND = [*WHOLE_HISTORY, *HELD_HISTORY, References]
