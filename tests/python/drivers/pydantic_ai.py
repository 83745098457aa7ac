import asyncio

from leeway.adapters.pydantic_ai import LeewayCapability
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ToolApproved


def agent(supervisor, functions):
    return Agent(
        "openai-chat:scripted",
        tools=functions,
        output_type=[str, DeferredToolRequests],
        capabilities=[LeewayCapability(supervisor)],
    )


def converse(supervisor, functions, edit):
    async def main():
        clerk = agent(supervisor, functions)
        result = await clerk.run("Do the task.", conversation_id="thread")
        if edit:
            [call] = result.output.approvals
            approvals = {call.tool_call_id: ToolApproved(override_args=edit)}
            result = await clerk.run(
                message_history=result.all_messages(),
                deferred_tool_results=DeferredToolResults(approvals=approvals),
            )
        return result.output

    return asyncio.run(main())
