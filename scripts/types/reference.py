"""Writes the lists of settings, commands and errors in docs/reference, below each page's marker.

With --check, a stale page is an error. So is an error code that errors.toml does not explain.
"""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from http import HTTPStatus
from pathlib import Path
from typing import Any

import tomllib

ROOT = Path(__file__).parents[2]
LEEWAY = (
    [os.environ["LEEWAY_BIN"]] if "LEEWAY_BIN" in os.environ else [sys.executable, "-m", "leeway"]
)
MARKER = "<!-- scripts/generate-types writes all that follows. -->\n"
Schema = dict[str, Any]


def printed(*words: str) -> str:
    # With no variables, the help shows none of their values, and has its usual width.
    return subprocess.check_output([*LEEWAY, *words], env={}, stdin=subprocess.DEVNULL, text=True)


def source(*patterns: str) -> str:
    files = sorted(file for pattern in patterns for file in ROOT.glob(pattern))
    return "".join(file.read_text("utf-8") for file in files)


def table(heads: str, rows: Iterable[Iterable[str]]) -> str:
    cells = [[" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in rows]
    lines = [heads, " | ".join("---" for _ in heads.split("|")), *map(" | ".join, cells)]
    return "\n".join(f"| {line} |" for line in lines) if cells else ""


def type_of(schema: Schema) -> str:
    if "anyOf" in schema:
        return f"{type_of(schema['anyOf'][0])}, or a list"
    if "items" in schema:
        return f"list of {type_of(schema['items'])}s"
    if isinstance(entry := schema.get("additionalProperties"), dict):
        return f"table of {type_of(entry).replace('list', 'lists', 1).removesuffix('s')}s"
    kinds = schema.get("type", "string" if "enum" in schema else "value")
    kind = " or ".join([kinds] if isinstance(kinds, str) else kinds)
    if "maximum" in schema:
        return f"{kind}, {schema['minimum']} to {schema['maximum']}"
    if "minimum" in schema:
        return f"{kind} ≥ {schema['minimum']}"
    return f"{kind} > {schema['exclusiveMinimum']}" if "exclusiveMinimum" in schema else kind


def choices_of(schema: Schema) -> list[Schema]:
    inner = schema.get("items") or schema.get("anyOf", [None])[0]
    return choices_of(inner) if inner else schema.get("oneOf", [])


def meaning_of(key: str, schema: Schema) -> str:
    # A switch for a kind of loop is described by its table.
    if "description" not in schema and not key.startswith("loops.signs."):
        sys.exit(f"`{key}` needs a doc comment")
    choices = choices_of(schema)
    if key.endswith(".via"):
        return f"{schema['description']} See [`via`](configuration.md#one-file-for-every-way-in)."
    described = (f"<br>`{json.dumps(it['const'])}`: {it['description']}" for it in choices)
    return schema.get("description", "`false` switches it off.") + "".join(described)


def settings(schema: Schema, path: str = "", heading: str = "Top-level keys") -> Iterator[str]:
    rows, tables = [], []
    for name, inner in schema["properties"].items():
        key, entry = f"{path}{name}", inner.get("additionalProperties") or {}
        about = {"description": meaning_of(key, inner)}
        if "properties" in inner:
            tables += settings(inner, f"{key}.", f"`[{key}]`")
        elif "properties" in entry:
            tables += settings(entry | about, f"{key}.NAME.", f"`[{key}.NAME]`")
        elif "properties" in inner.get("items", {}):
            tables += settings(inner["items"] | about, f"{key}.", f"`[[{key}]]`")
        else:
            default = f"`{json.dumps(inner['default'])}`" if "default" in inner else ""
            default = "Required" if name in schema.get("required", ()) else default
            rows.append([f"`{name}`", type_of(inner), default, about["description"]])
    yield f"{'###' if '.' in path.removesuffix('.NAME.')[:-1] else '##'} {heading}"
    yield " ".join(schema["description"].split()) if path else ""
    yield table("Key | Type | Default | Description", rows)
    yield from tables


def prose(text: str) -> str:
    """Marks as code what Markdown would take for a link or for HTML."""
    text = re.sub(r"\s*\[(default|possible\s+values|alias):\s+([^\]]*)\]", r"<br>\1: \2", text)
    text = re.sub(r"\s*\[env:\s+(\w+)=?\]", r"<br>variable: `\1`", text)
    text = re.sub(r"(?<=<br>)\w", lambda letter: letter[0].upper(), text)
    return re.sub(r"(?<!`)(\[\w+\]|(?<!\w)--[a-z-]+)", r"`\1`", text)


def commands(*words: str) -> Iterator[str]:
    about, *sections = printed(*words, "--help").strip().split("\n\n")
    yield f"{'###' if len(words) > 1 else '##'} `{' '.join(['leeway', *words])}`"
    yield prose(" ".join(about.split())) + "."
    options, listed, notes = [], [], []
    for section in sections:
        title, _, body = section.partition("\n")
        entries = re.findall(r"^ {2,6}(\S.*?)  +(.*(?:\n {7,}.*)*)", body, re.MULTILINE)
        if title.startswith("Usage: "):
            yield f"```text\n{re.sub('(?m)^.{7}', '', section)}\n```"
        elif title == "Commands:":
            listed = [(name, text) for name, text in entries if name != "help"]
        elif title.endswith(":") and entries:
            is_global = re.compile(r"--config|--store|-h,").match
            options += [
                (f"`{it}`", prose(text)) for it, text in entries if not (words and is_global(it))
            ]
        elif title.startswith(" "):
            sys.exit(f"the help of `leeway {' '.join(words)}` has an entry of several paragraphs")
        else:
            notes.append(f"```text\n{section}\n```" if "Example" in title else prose(section))
    yield table("Argument or flag | Description", options)
    anchor = "-".join(["#leeway", *words])
    yield table(
        "Command | Description", [(f"[`{it}`]({anchor}-{it})", prose(text)) for it, text in listed]
    )
    yield from notes
    for name, _ in listed:
        yield from commands(*words, name)


def sdk_codes() -> dict[str, str]:
    """Each with its class, by the arms of every `fn code` and of the wire's `class_of`."""
    rust, fault = source("crates/*/src/**/*.rs"), source("bindings/wire/src/fault.rs")
    constants = dict(re.findall(r'const (\w+): &str = "(\w+)"', rust))
    classes = re.findall(r'(.*) => "([A-Z]\w+)"', fault)
    outer = {"Refusal": "Refused", "DecisionError": "Decision", "StoreError": "Store"}
    codes = dict.fromkeys(
        re.findall(r'(?:::new\(|code: )"(\w+)"', source("bindings/wire/src/*.rs")), "LeewayError"
    )
    for file in sorted(ROOT.glob("crates/*/src/**/*.rs")):
        before, _, after = file.read_text("utf-8").partition("pub fn code(&self)")
        for arm, code in re.findall(
            r'([^\n]*?)(?:=>|\{)[\s{]*"?([a-z_]+(?=")|[A-Z_]{2,}\b)', after.partition("\n    }")[0]
        ):
            owner, code = (
                re.findall(r"^impl (\w+) ", before, re.MULTILINE)[-1],
                constants.get(code, code),
            )
            variant = "".join(re.findall(r"Self::(\w+)", arm)[:1])
            clues = [f"{owner}::{variant}[ (]", f'"{code}"', rf"Error::{outer.get(owner)}\(_\)"]
            found = [
                name for clue in clues for pattern, name in classes if re.search(clue, pattern)
            ]
            codes[code] = code.title() if owner == "Halt" else [*found, "LeewayError"][0]
    own = re.findall(
        r'error = (\w+)\(.*\n +error.code = "(\w+)"', source("bindings/python/leeway/**/*.py")
    )
    return codes | {code: name for name, code in own}


def http_codes(*patterns: str) -> dict[str, str]:
    """Each with its statuses."""
    statuses: dict[str, set[int]] = {}
    for name, code in re.findall(r'StatusCode::(\w+),\s+("\w+"|halt\.code)', source(*patterns)):
        status = HTTPStatus[name.replace("PAYLOAD", "REQUEST_ENTITY")]
        halt = "paused" if status == HTTPStatus.SERVICE_UNAVAILABLE else "stopped"
        statuses.setdefault(halt if code == "halt.code" else code.strip('"'), set()).add(
            status.value
        )
    return {code: ", ".join(map(str, sorted(it))) for code, it in statuses.items()}


def errors() -> Iterator[str]:
    parts = tomllib.loads(source("scripts/types/errors.toml"))
    for part, column, codes in [
        ("sdk", "Class", {code: f"`{name}`" for code, name in sdk_codes().items()}),
        ("gateway", "Status", http_codes("crates/gateway/src/**/*.rs")),
        ("console", "Status", http_codes("crates/console/src/**/*.rs")),
    ]:
        words = parts[part]["codes"]
        if differing := codes.keys() ^ words.keys():
            sys.exit(f"the source and [{part}.codes] in errors.toml differ in {sorted(differing)}")
        yield parts[part]["opening"].strip()
        rows = [[f"`{code}`", codes[code], *words[code]] for code in sorted(codes)]
        yield table(f"Code | {column} | Meaning | What to do", rows)


def write(name: str, blocks: Iterable[str]) -> str:
    page = ROOT / "docs/reference" / name
    before = page.read_text("utf-8")
    text = before.partition(MARKER)[0] + MARKER + "".join(f"\n{it}\n" for it in blocks if it)
    if text != before:
        if "--check" in sys.argv:
            sys.exit(f"{page} is stale: run scripts/generate-types")
        page.write_text(text, "utf-8")
    return text


def main() -> None:
    write("settings.md", settings(json.loads(printed("init", "--schema"))))
    write("errors.md", errors())
    page = write("command-line.md", commands())
    for variable in re.findall(r'"(LEEWAY_[A-Z_]+)"', source("crates/*/src/**/*.rs")):
        if f"`{variable}`" not in page:
            sys.exit(f"docs/reference/command-line.md lacks the variable {variable}")


main()
