"""A model that pays, a bank that counts, and a person who answers reviews."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from .gateway import wait_for
from .models import Turn

RULES = """
[tools.pay]
effect = "irreversible"

[[rules]]
name = "too-much"
tool = "pay"
when = "args.amount > 1000"
then = "deny"
why = "Nobody is paid over 1000."

[[rules]]
name = "large"
tool = "pay"
when = "args.amount > 100"
then = "ask"
"""
WHY = "Nobody is paid over 1000."


def pay(amount, **more):
    return "pay", {"to": "ann", "amount": amount, **more}


def plays(*turns):
    """A model that makes the calls of each turn in order, and then says that it is done."""

    def model(prompt):
        made = 0
        for calls in turns:
            if prompt.calls_made <= made:
                return Turn("Let me see.", list(calls), thinking=f"Step {made}.")
            made += len(calls)
        return Turn("Done.", thinking="That is all.")

    return model


def in_order(*turns):
    """The same for a model that goes by no transcript, as it must where a client never has a call."""
    left = [Turn("Let me see.", list(calls), thinking="First.") for calls in turns]
    return lambda _: left.pop(0) if left else Turn("Done.", thinking="That is all.")


def shown(provider):
    """All that the model saw last."""
    return json.dumps(provider.prompts[-1].messages)


class Bank(list):
    """As a tool, it keeps the amount of each call."""

    def __call__(self, arguments):
        self.append(arguments.get("amount"))
        return f"receipt {4410 + len(self)}"


class Person:
    def __init__(self, leeway):
        self.leeway = leeway

    def reviews(self):
        return [json.loads(it) for it in self.leeway("review", "list", "--json").splitlines()]

    def wait_until_nothing_is_in_flight(self):
        def runs():
            return map(json.loads, self.leeway("runs", "--json").splitlines())

        wait_for(lambda: not any(run["in_flight"] for run in runs()))

    def answer(self, *words):
        [review] = wait_for(self.reviews)
        self.leeway("review", words[0], review["id"], *words[1:])
        return review

    @contextmanager
    def answering(self, *words):
        with ThreadPoolExecutor() as pool:
            answered = pool.submit(self.answer, *words)
            yield
            answered.result()
