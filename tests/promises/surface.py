"""Reads the public surface out of what was built, as one line for each name."""

import contextlib
import html
import http.client
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import griffe

ROOT = Path(__file__).parents[2]
LEEWAY = ROOT / "target/debug/leeway"


def output(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def command_line(*words):
    text, name = output(LEEWAY, *words, "--help"), " ".join(["leeway", *words])
    yield name
    for flag in re.findall(r"^ +(?:-\w, )?(--[\w-]+)", text, re.MULTILINE):
        if not words or flag not in ("--config", "--store", "--help"):
            yield f"{name} {flag}"
    yield from (f"${variable}" for variable in re.findall(r"\[env:\s+(\w+)", text))
    listing = text.partition("\nCommands:\n")[2].partition("\n\n")[0]
    for inner in set(re.findall(r"^  ([\w-]+)", listing, re.MULTILINE)) - {"help"}:
        yield from command_line(*words, inner)


def configuration(schema=None, path=""):
    schema = schema or json.loads(output(LEEWAY, "init", "--schema"))
    yield from (f"{path[1:]} = {value}" for value in schema.get("enum", ()))
    for name, inner in schema.get("properties", {}).items():
        yield f"{path}.{name}"[1:]
        yield from configuration(inner, f"{path}.{name}")
    if isinstance(schema.get("additionalProperties"), dict):
        yield from configuration(schema["additionalProperties"], f"{path}.*")


def routes():
    command = [LEEWAY, "console", "--listen=127.0.0.1:0", "--store=memory:"]
    with (
        tempfile.TemporaryDirectory() as home,
        subprocess.Popen(
            command, cwd=home, env={"HOME": home}, stdout=subprocess.PIPE, text=True
        ) as console,
    ):
        try:
            address = re.search(r"http://([^/]+)", console.stdout.readline())[1]
            with contextlib.closing(http.client.HTTPConnection(address)) as connection:
                connection.request("GET", "/api/v1/openapi.json")
                description = json.load(connection.getresponse())
        finally:
            console.kill()
    for path, methods in description["paths"].items():
        for method, operation in methods.items():
            yield f"{method.upper()} {path}"
            named = [it["name"] for it in operation.get("parameters", ()) if "name" in it]
            yield from (f"{method.upper()} {path} {name}" for name in named)


def python():
    package = griffe.load("leeway", search_paths=[ROOT / "bindings/python"], allow_inspection=False)
    for module in [package, *package["adapters"].modules.values()]:
        for name in () if module.name.startswith("_") else module.exports or ():
            yield from python_names(f"{module.path}.{name}", module[str(name)])


def python_names(path, member):
    yield path
    if member.is_function:
        for place, it in enumerate(member.parameters):
            position = f"{place}: " if "positional" in it.kind.value else ""
            if it.name not in ("self", "cls") and not it.name.startswith("_"):
                yield f"{path}({position}{it.name})"
    elif member.is_class:
        for name, inner in member.all_members.items():
            if name == "__init__" or not name.startswith("_"):
                yield from python_names(f"{path}.{name}", inner)


def typescript():
    """By the layout that the formatter enforces: members are indented by two spaces."""
    source = ROOT / "bindings/node/src"
    everything = "\n".join(file.read_text() for file in sorted(source.rglob("*.ts")))
    entries = {
        "leeway-ai": "index.ts",
        "leeway-ai/ai": "adapters/ai.ts",
        "leeway-ai/kit": "kit.ts",
        "leeway-ai/langchain": "adapters/langchain.ts",
    }
    for entry, file in entries.items():
        text = (source / file).read_text()
        listed = " ".join(
            re.findall(r"^export (?:type )?\{(.*?)\}", text, re.MULTILINE | re.DOTALL)
        )
        defined = re.findall(r"^export (?:async )?\w+ (\w+)", text, re.MULTILINE)
        for name in {*re.findall(r"\w+", listed), *defined} - {"type"}:
            yield f"{entry}: {name}"
            yield from (f"{entry}: {name}.{it}" for it in typescript_members(everything, name))


def typescript_members(source, name):
    pattern = rf"^export (?:abstract )?(?:class|interface) {name}\b([^\n]*\{{)\n(.*?)^\}}"
    for head, body in re.findall(pattern, source, re.MULTILINE | re.DOTALL):
        body = re.sub(r"@internal.*?\*/\n[^\n]*", "", body, flags=re.DOTALL)
        yield from re.findall(
            r"^  (?:(?:readonly|static|async|get) )*([a-zA-Z]\w*)[?(<:]", body, re.MULTILINE
        )
        for base in re.findall(r" extends (\w+)[^<>]*(?:<.*>)? \{$", head):
            yield from typescript_members(source, base)


def rust(root=ROOT):
    """From rustdoc's pages, which show what is exported from the other crates too."""
    packages = [f"--package=leeway-ai{part}" for part in ("", "-embed", "-store")]
    output("cargo", "doc", "--quiet", "--locked", "--no-deps", *packages, cwd=root)
    modules = {"leeway": "", "leeway_embed": "embeddings::", "leeway_store": "store::"}
    for crate, module in modules.items():
        yield from (module + name for name in rust_names(root / "target/doc" / crate))


def rust_with_hidden():
    """Released plumbing is hidden from the docs, and must keep working all the same."""
    copy = ROOT / "target/unhidden"
    ignored = shutil.ignore_patterns("node_modules", "stage", "target")
    for folder in ("bindings", "crates", "fuzz"):
        shutil.rmtree(copy / folder, ignore_errors=True)
        shutil.copytree(ROOT / folder, copy / folder, ignore=ignored)
    for name in ("Cargo.toml", "Cargo.lock"):
        shutil.copy(ROOT / name, copy)
    for file in (copy / "crates").rglob("*.rs"):
        file.write_bytes(file.read_bytes().replace(b"#[doc(hidden)]", b""))
    return set(rust(copy))


def rust_names(pages):
    for link in re.findall(r'<li><a href="([^"]+)"', (pages / "all.html").read_text()):
        if link.startswith("#"):
            continue
        path = re.sub(r"\w+\.(\w+)\.html", r"\1", link).replace("/", "::")
        own = re.split(
            r'<h2 id="(?:trait-impl|synthetic-impl|deref-meth|implementors)',
            (pages / link).read_text(),
        )[0]
        yield path
        for kind, name in re.findall(r'id="(variant|structfield)\.([\w.]+)"', own):
            yield f"{path}::{name} ({kind})"
        for signature in re.findall(
            r'<(?:h4 class="code-header"|code)>((?:pub )?(?:const )?fn .*?)</(?:h4|code)>',
            own,
            re.DOTALL,
        ):
            yield f"{path}: " + " ".join(html.unescape(re.sub(r"<[^>]*>", "", signature)).split())
