import os

from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool
from leeway.adapters.crewai import resume, supervise

from drivers.person import editing


def crew(functions, **task_options):
    llm = LLM(model="openai/gpt-4o", base_url=os.environ["OPENAI_BASE_URL"], max_retries=0)
    tools = [tool(it) for it in functions]
    agent = Agent(role="Clerk", goal="Help", backstory="A clerk", llm=llm, tools=tools, max_iter=40)
    task = Task(description="Do the task.", expected_output="A word", agent=agent, **task_options)
    return Crew(agents=[agent], tasks=[task])


def converse(supervisor, functions, edit):
    with editing(supervisor, edit):
        return supervise(supervisor, crew(functions)).kickoff().raw


class Chat:
    def __init__(self, supervisor, functions, labels):
        self.supervisor, self.functions, self.labels = supervisor, functions, labels

    def say(self, text):
        team = self.crew()
        team.tasks[0].description = text
        with self.supervisor.run("thread"):
            team.kickoff()

    def resume(self):
        with self.supervisor.run("thread"):
            news = resume(self.supervisor, self.crew())
        if news:
            self.say(news)
        return news is not None

    def crew(self):
        return supervise(self.supervisor, crew(self.functions), labels=self.labels)
