"""The table of protections claims just what the scenarios, and the tests named beside them, show."""

import ast
import json
import re
from pathlib import Path

import pytest
import tomllib

ROOT = Path(__file__).parents[2]
SCENARIOS = ROOT / "tests/scenarios"
PAGE = (ROOT / "docs/reference/protections.md").read_text("utf-8")
ELSEWHERE = tomllib.loads((SCENARIOS / "elsewhere.toml").read_text("utf-8"))
# Each way in, with a test that plays stories through it, and which stories those are.
PLAYERS = [
    ("guarding", "tests/gateway/test_scenarios.py", "**/*.json"),
    ("hooks", "tests/hooks/test_scenarios.py", "**/*.json"),
    ("mcp", "tests/mcp/test_scenarios.py", "**/*.json"),
    ("python", "tests/python/sdk/test_scenarios.py", "*.json"),
    ("python", "tests/python/sdk/test_configured_scenarios.py", "configured/*.json"),
    ("typescript", "tests/node/scenarios.test.mts", "*.json"),
    ("rust", "crates/leeway/tests/scenarios.rs", "*.json"),
]
SDKS = {"python", "typescript", "rust"}
WAYS = {"gateway", "guarding", "hooks", "mcp", "scan", *SDKS}
# How a test that runs is declared. A Rust test with `#[ignore]` does not match.
DECLARATIONS = {
    ".py": r"^(async )?def NAME\(",
    ".rs": r"(?<!\]\n)^#\[test\]\nfn NAME\(",
    ".mts": r"^ *test\([\"`]NAME[\"`], (async )?\(",
}


def constant(test, name):
    found = re.search(rf"^{name} = (\{{.*?\}})$", test, re.MULTILINE | re.DOTALL)
    return ast.literal_eval(found[1]) if found else {}


def steps_played(test, story):
    """The steps before the one at which the player's own test says that it stops."""
    steps = [step for it in json.loads(story.read_text("utf-8"))["attempts"] for step in it]
    lacking = constant(test, "CANNOT_BE_PLAYED").get(story.stem)
    end, _ = constant(test, "DIFFERS").get(story.stem, (len(steps), None))
    return steps[: min([end, *(place for place, step in enumerate(steps) if lacking in step)])]


def ways_shown():
    """For each protection, the ways in that are shown to give it."""
    shown = {protection: set(tests) for protection, tests in ELSEWHERE.items()}
    for way, file, stories in PLAYERS:
        test = (ROOT / file).read_text("utf-8")
        for story in SCENARIOS.glob(stories):
            for step in steps_played(test, story):
                if "shows" in step:
                    shown.setdefault(step["shows"], set()).add(way)
    return shown


def cells(ways):
    assert ways <= WAYS and (ways >= SDKS or not ways & SDKS), ways
    guarded = "Yes\\*" if "guarding" in ways else ""
    return {
        "Gateway": "Yes" if "gateway" in ways else guarded,
        "Hooks": "Yes" if "hooks" in ways else "",
        "MCP proxy": "Yes" if "mcp" in ways else "",
        "SDKs": "Yes" if ways >= SDKS else "",
        "Scanner": "Reports" if "scan" in ways else "",
    }


def test_each_cell_says_what_is_shown():
    table = re.search(r"^\| Protection \|.*?\n\n", PAGE, re.MULTILINE | re.DOTALL)[0].strip()
    head, _, *rows = ([it.strip() for it in row.split("|")[1:-1]] for row in table.splitlines())
    claimed = {
        # A dagger points to an exception below the table.
        name: dict(zip(head[1:], (cell.removesuffix("†") for cell in row), strict=True))
        for name, *row in rows
    }
    assert claimed == {name: cells(ways) for name, ways in ways_shown().items()}
    assert [name for name in claimed if f"**{name}.**" not in PAGE] == []


@pytest.mark.parametrize("protection", ELSEWHERE)
def test_the_named_tests_exist(protection):
    for file, name in ELSEWHERE[protection].values():
        declaration = DECLARATIONS[Path(file).suffix].replace("NAME", re.escape(name))
        assert re.search(declaration, (ROOT / file).read_text("utf-8"), re.MULTILINE), (file, name)
