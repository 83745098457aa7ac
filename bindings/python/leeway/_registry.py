"""A supervisor's tools, by name."""

import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from leeway import _generated as wire
from leeway._call import Call, wire_call
from leeway._errors import InvalidCall, expect
from leeway._tool import Offer, Tool, ToolOptions


class Registry:
    def __init__(self, supervisor: wire.SupervisorHandle) -> None:
        self.reconciles = False
        """Whether any tool has a `reconcile` hook."""
        self._supervisor = supervisor
        self._lock = threading.RLock()
        self._tools: dict[str, Tool] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._tools

    def __getitem__(self, name: str) -> Tool:
        return self._tools[name]

    def add(self, name: str, function: Callable[..., Any] | None, options: ToolOptions) -> Tool:
        """A function keeps what was declared for its name, where it says nothing itself."""
        expect(str, name=name)
        with self._lock:
            known = self._tools.get(name)
            if function and known and known.function is None:
                options = known.options | options
            tool = Tool(name, function, options)
            self._register([tool])
            return tool

    def adopt(self, offered: Mapping[str, Callable[[], Offer]]) -> None:
        """Takes in a framework's tools. What the user has declared of one wins."""
        with self._lock:
            adopted = []
            for name, describe in offered.items():
                known = self._tools.get(name) or Tool(name, None, {})
                if known.offer is None:
                    adopted.append(Tool(name, known.function, known.options, describe()))
            if adopted:
                self._register(adopted)

    def split(self, call: Call) -> tuple[Call, dict[str, Any]]:
        """`call` without the arguments that its tool ignores, and those arguments."""
        if call.tool not in self._tools or not isinstance(call.arguments, Mapping):
            return call, {}
        stored, ignored = self._tools[call.tool].split(call.arguments)
        return replace(call, arguments=stored) if ignored else call, ignored

    def for_rust(self, call: Call) -> wire.GivenCall:
        """`call` as Rust judges it."""
        tool = self._tools.get(call.tool)
        return wire_call(self.split(call)[0], tool.received if tool else None)

    def readable(self, calls: Iterable[Call]) -> list[wire.GivenCall]:
        """Leaves out a call that cannot be read, which is refused when it is made."""
        expect(Iterable, calls=calls)
        readable = []
        for place, call in enumerate(calls):
            expect(Call, **{f"calls[{place}]": call})
            try:
                readable.append(self.for_rust(call))
            except InvalidCall:
                continue
        return readable

    def _register(self, tools: list[Tool]) -> None:
        self._supervisor.register(tools={tool.name: tool.declaration() for tool in tools})
        self._tools.update((tool.name, tool) for tool in tools)
        self.reconciles |= any("reconcile" in tool.options for tool in tools)
