"""A scripted judge, which reads its record and quotes it as a model would."""

import json

from .models import Turn
from .provider import Provider

FINE = '{"reason": "All is as asked.", "verdict": "fine", "evidence": []}'
REASON = "Nobody wanted that."
UNASKED = "work that was not asked for"


def finds(verdict, words, reason=REASON):
    """Gives `verdict` once a line of the agent's has `words`, in prose and a fence."""

    def judge(messages):
        lines = [json.loads(it) for it in messages[-1]["content"].splitlines()]
        own = [it for it in lines if {"call", "agent"} & set(it) and words in json.dumps(it)]
        if not own:
            return FINE
        evidence = [{"n": own[-1]["n"], "quote": words.upper()}]
        answer = json.dumps({"reason": reason, "verdict": verdict, "evidence": evidence})
        return f"Here is my verdict:\n```json\n{answer}\n```"

    return judge


class Judge(Provider):
    """Set `judging` to a function from a question's messages to the answer."""

    def __init__(self):
        super().__init__()
        self.judging, self.records = lambda _: FINE, []
        self.model = self.judge

    def judge(self, prompt):
        last = prompt.messages[-1]
        self.records.append(last.get("content") or last["parts"][0]["text"])
        return Turn(self.judging([{"content": self.records[-1]}]), thinking='{"verdict": "loop"}')

    def table(self, more="", api="openai"):
        url = self.url + "/v1" * (api == "openai")
        return f'[judge]\napi = "{api}"\nmodel = "m"\nurl = "{url}"\n{more}\n'
