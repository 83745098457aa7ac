"""The kit is all that an adapter needs."""

import ast
import asyncio
import threading
from pathlib import Path

import leeway
import pytest
from leeway import Call
from leeway.adapters import kit

FOLDER = Path(leeway.__file__).parent / "adapters"
ADAPTERS = sorted(FOLDER.glob("*.py"))

OF_FRAMEWORKS = {
    "_agent_ref",
    "_convert_tool_output_as_structured",
    "_func",
    "_mcp_server_ref",
    "_run",
    "_tools",
}
"""The private attributes of frameworks' objects that adapters use."""


def nodes(file, kind):
    return [it for it in ast.walk(ast.parse(file.read_text("utf-8"))) if isinstance(it, kind)]


@pytest.mark.parametrize("file", ADAPTERS, ids=lambda file: file.name)
def test_an_adapter_imports_only_public_names_and_its_siblings(file):
    siblings = {f"leeway.adapters.{it.stem}" for it in ADAPTERS}
    allowed = {f"leeway.{name}" for name in leeway.__all__} | siblings | {"leeway.adapters.kit"}
    imported = [alias.name for node in nodes(file, ast.Import) for alias in node.names]
    for node in nodes(file, ast.ImportFrom):
        assert node.level == 0
        if node.module not in siblings:
            imported += [f"{node.module}.{alias.name}" for alias in node.names]
    assert [it for it in imported if it.startswith("leeway") and it not in allowed] == []


@pytest.mark.parametrize("file", ADAPTERS, ids=lambda file: file.name)
def test_an_adapter_uses_no_private_attribute_of_leeways(file):
    attributes = nodes(file, ast.Attribute)
    own = {it.attr for it in attributes if ast.unparse(it.value) == "self"}
    for node in attributes:
        owner = ast.unparse(node.value)
        if owner == "kit":
            assert node.attr in kit.__all__
        elif owner != "self" and node.attr.startswith("_") and not node.attr.endswith("__"):
            assert node.attr in own | OF_FRAMEWORKS, ast.unparse(node)
            assert not owner.endswith(("supervisor", "adapter", "run", "held")), ast.unparse(node)


def test_the_kit_blocks_only_under_run_sync(supervisor):
    adapter = kit.Adapter(supervisor)
    adapter.offer({"where": lambda: kit.Offer("", {})})

    async def is_on_this_thread():
        async with adapter.hold("run") as held:
            reply = await held.call(Call("where"), lambda *_: kit.Job(threading.get_ident))
        return reply.result == threading.get_ident()

    async def on_a_loop():
        return kit.run_sync(is_on_this_thread()), await is_on_this_thread()

    async def sync_code_that_starts_a_loop():
        return await kit.invoke(lambda: asyncio.run(on_a_loop()))

    assert kit.run_sync(sync_code_that_starts_a_loop()) == (True, False)
