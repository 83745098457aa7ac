"""A LangGraph thread whose calls wait for people: going on meanwhile, and resuming it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.types import StateSnapshot

from leeway import InvalidSetting, Supervisor
from leeway.adapters import kit
from leeway.adapters._langchain_messages import NOTE, call_of, messages_of


def resume(
    supervisor: Supervisor,
    graph: Any,
    config: RunnableConfig,
    *,
    model_node: str | None = None,
    messages_key: str = "messages",
    **options: Any,
) -> Any:
    """Runs a thread on with what people have decided, and gives what `graph.invoke` does.

    It gives None, and changes nothing, if nothing has been decided that the thread can act on.

    Args:
        model_node: The node whose replies go to the tools, if it is neither `model` nor `agent`.
        options: They are passed to `graph.invoke`, such as `context`.
    """
    methods = (graph.get_state, graph.update_state, graph.invoke)
    node = model_node or _model_node(graph)
    return kit.run_sync(_resume(supervisor, methods, config, node, messages_key, options))


async def aresume(
    supervisor: Supervisor,
    graph: Any,
    config: RunnableConfig,
    *,
    model_node: str | None = None,
    messages_key: str = "messages",
    **options: Any,
) -> Any:
    """The same as `resume`, through `graph.ainvoke`."""
    methods = (graph.aget_state, graph.aupdate_state, graph.ainvoke)
    node = model_node or _model_node(graph)
    return await _resume(supervisor, methods, config, node, messages_key, options)


async def with_stand_ins(
    adapter: kit.Adapter, id: str, messages: Sequence[BaseMessage]
) -> list[BaseMessage] | None:
    """`messages` with words for each call that they go past without a result, if there is one."""
    end = max((at + 1 for at, it in enumerate(messages) if isinstance(it, HumanMessage)), default=0)
    stand_ins = await adapter.stand_ins(id, list(_history(messages[:end])))
    if not stand_ins:
        return None
    valid: list[BaseMessage] = []
    awaited: dict[str | None, ToolCall] = {}
    for message in messages[:end]:
        if isinstance(message, ToolMessage):
            awaited.pop(message.tool_call_id, None)
        else:
            valid += _answers(list(awaited.values()), stand_ins)
            calls = message.tool_calls if isinstance(message, AIMessage) else []
            awaited = {call["id"]: call for call in calls}
        valid.append(message)
    return [*valid, *messages[end:]]


async def _resume(
    supervisor: Supervisor,
    methods: tuple[Any, Any, Any],
    config: RunnableConfig,
    model_node: str,
    key: str,
    options: Mapping[str, Any],
) -> Any:
    get_state, update_state, invoke = methods
    thread = config.get("configurable", {}).get("thread_id")
    if thread is None:
        raise InvalidSetting("`resume` needs a `thread_id` in `config`")
    state: StateSnapshot = await kit.invoke(partial(get_state, config))
    messages = messages_of(state.values, key)
    resumption = await kit.Adapter(supervisor).resumption(
        str(thread), list(_history(messages)), stopped_for=list(_awaited_reviews(state))
    )
    if resumption is None:
        return None
    replies = [it for it in messages if isinstance(it, AIMessage)]
    added = _answers(replies[-1].tool_calls if replies else [], resumption.stand_ins)
    if resumption.note:
        added.append(HumanMessage(resumption.note, name=NOTE))
    given = {key: added} if added else None
    if resumption.calls:
        calls = [
            ToolCall(name=it.tool, args=dict(it.arguments), id=it.id) for it in resumption.calls
        ]
        update = {key: [*added, AIMessage("", tool_calls=calls)]}
        await kit.invoke(partial(update_state, config, update, as_node=model_node))
        given = None
    return await kit.invoke(partial(invoke, given, config, **options))


def _model_node(graph: Any) -> str:
    return "model" if "model" in graph.nodes else "agent"


def _awaited_reviews(state: StateSnapshot) -> Iterator[str]:
    for interrupt in state.interrupts:
        asked = interrupt.value if isinstance(interrupt.value, Mapping) else {}
        if "action_requests" in asked or "kind" in asked:
            yield from asked.get("reviews", ())


def _history(messages: Sequence[BaseMessage]) -> Iterator[kit.Entry]:
    for message in messages:
        if isinstance(message, AIMessage):
            yield from map(call_of, message.tool_calls)
        elif isinstance(message, ToolMessage):
            yield kit.Result(message.tool_call_id, message.text)
        elif isinstance(message, HumanMessage):
            yield str(message.text)


def _answers(calls: Sequence[ToolCall], stand_ins: Mapping[str, str]) -> list[BaseMessage]:
    return [
        ToolMessage(stand_ins[id], name=call["name"], tool_call_id=id)
        for call in calls
        if (id := call["id"] or "") in stand_ins
    ]
