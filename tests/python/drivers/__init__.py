"""One module for each way to attach Leeway. Each has the same function:

`converse(supervisor, functions, edit=None)` runs an agent with those tools to its final answer.
When the agent stops for approval, it answers with `edit` as the arguments, in the framework's own way.
"""

import importlib


def converse(framework, supervisor, functions, edit=None):
    return importlib.import_module(f"drivers.{framework}").converse(supervisor, functions, edit)
