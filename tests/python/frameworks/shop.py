"""A chat that pays, with a model that does so only when it is asked to."""

import json

from drivers import chat
from leeway import Supervisor
from rig.models import Turn

from scripts import PAY

ASK = "Pay what is due."


class Shop:
    def __init__(self, framework, store, provider, labels=None, tool=None, **settings):
        self.supervisor = Supervisor(store, **settings)
        self.provider = provider
        self.payments = []
        self.calls = [PAY]
        provider.model = self.model

        @self.supervisor.tool(effect="irreversible", **tool or {})
        def pay(invoice: str, amount: int) -> str:
            """Pay an invoice."""
            self.payments.append(amount)
            return f"receipt-{len(self.payments)}"

        self.pay = pay
        self.chat = chat(framework, self.supervisor, [pay], labels)

    def model(self, prompt):
        last = prompt.messages[-1]
        is_asked = last["role"] == "user" and ASK in str(last["content"])
        return Turn(calls=self.calls) if is_asked else Turn("Done.")

    @property
    def heard(self):
        """All that the model was last sent."""
        return json.dumps(self.provider.prompts[-1].messages)

    @property
    def review(self):
        [review] = self.supervisor.reviews()
        return review
