from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from leeway.adapters.langchain import LeewayMiddleware, resume

THREAD = {"configurable": {"thread_id": "thread"}}
TASK = {"messages": [{"role": "user", "content": "Do the task."}]}


def model():
    return ChatOpenAI(model="scripted", max_retries=0, use_responses_api=False)


def agent(supervisor, functions, checkpointer=None, **options):
    middleware = [LeewayMiddleware(supervisor, **options)]
    checkpointer = checkpointer or InMemorySaver()
    return create_agent(model(), functions, middleware=middleware, checkpointer=checkpointer)


def edited(state, arguments):
    [action] = state["__interrupt__"][0].value["action_requests"]
    decision = {"type": "edit", "edited_action": {"name": action["name"], "args": arguments}}
    return Command(resume={"decisions": [decision]})


def finish(graph, edit):
    state = graph.invoke(TASK, THREAD)
    if edit:
        state = graph.invoke(edited(state, edit), THREAD)
    return state["messages"][-1].text


def converse(supervisor, functions, edit):
    return finish(agent(supervisor, functions), edit)


class Chat:
    def __init__(self, supervisor, functions, labels):
        self.supervisor = supervisor
        self.graph = self.build(functions, labels)

    def build(self, functions, labels):
        return agent(self.supervisor, functions, labels=labels)

    def say(self, text):
        return self.graph.invoke({"messages": [{"role": "user", "content": text}]}, THREAD)

    def resume(self):
        return resume(self.supervisor, self.graph, THREAD) is not None

    def approve(self):
        answer = {"decisions": [{"type": "approve"}], "by": "ann"}
        return self.graph.invoke(Command(resume=answer), THREAD)
