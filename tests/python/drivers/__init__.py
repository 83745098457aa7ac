"""One module for each way to attach Leeway. Each has the same function and class:

`converse(supervisor, functions, edit=None)` runs an agent with those tools to its final answer.
When the agent stops for approval, it answers with `edit` as the arguments, in the framework's own way.

`Chat(supervisor, functions, labels)` is a conversation in the run `thread`. `say(text)` runs its agent
on a message. `resume()` runs it on what people have decided, and says whether there was anything.
If the framework has approvals of its own, `approve()` sends one, as a chat's client can.
"""

import importlib


def converse(framework, supervisor, functions, edit=None):
    return importlib.import_module(f"drivers.{framework}").converse(supervisor, functions, edit)


def chat(framework, supervisor, functions, labels=None):
    return importlib.import_module(f"drivers.{framework}").Chat(supervisor, functions, labels)
