import asyncio

from leeway.adapters.pydantic_ai import LeewayCapability, resume
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ToolApproved

from drivers.loop import wait


def agent(supervisor, functions, labels=None):
    return Agent(
        "openai-chat:scripted",
        tools=functions,
        output_type=[str, DeferredToolRequests],
        capabilities=[LeewayCapability(supervisor, labels=labels)],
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


class Chat:
    def __init__(self, supervisor, functions, labels):
        self.supervisor, self.functions, self.labels = supervisor, functions, labels
        self.messages = []

    def say(self, text):
        self.run(text, conversation_id="thread")

    def resume(self):
        history = resume(self.supervisor, self.messages)
        if history:
            self.messages = history
            self.run()
        return history is not None

    def approve(self):
        return self.run(deferred_tool_results=self.output.build_results(approve_all=True))

    def run(self, *prompt, **options):
        clerk = agent(self.supervisor, self.functions, self.labels)
        result = wait(clerk.run(*prompt, message_history=self.messages, **options))
        self.messages, self.output = result.all_messages(), result.output
        return self.output
