"""Writes the Python package's generated modules from the wire's schema, which is on standard input.

With `--check`, it fails if one that is checked in is stale, and leaves that as it is.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

PACKAGE = Path(__file__).parents[2] / "bindings/python/leeway"
HEADER = '"""{}\n\nGenerated from the Rust source by `scripts/generate-types`. Do not edit.\n"""\n'

# Each public type, by the definition that it is made from. All others are written in place.
RECORDS = {
    **{name: name for name in ("Alarm", "AuditHead", "Effect", "Event", "Review", "RunInfo")},
    **{
        name: name
        for name in ("Verdict", "Channel", "EffectKind", "Level", "Normalize", "Progress")
    },
    **{name: name for name in ("Order", "Reloaded", "Requirement", "RuleMatch", "Spend", "Trial")},
    "Quote": "Quote",
    "Calibration": "CalibrationFields",
}
TABLES = {
    "GivenLoopSettings": "LoopSettings",
    "GivenDoomLoop": "DoomLoop",
    "GivenToolSettings": "ToolSettings",
    "GivenCalibration": "DriftSettings",
    "GivenEmbeddingSettings": "EmbeddingSettings",
    "GivenModel": "ModelSettings",
    "GivenJudge": "JudgeSettings",
    "GivenRule": "Rule",
    "GivenLimit": "Limit",
    "GivenApprovalsConfig": "ApprovalSettings",
    "GivenPrivacyConfig": "PrivacySettings",
}

# The fields that records have gained since a release, whose programs build them without these.
DEFAULTS = {
    "RunInfo": {"labels": {}, "erased": False},
    "Review": {"decision": None, "approved_by": [], "still_needed": [], "follow_up": None},
}

# JSON Schema has no type for a path.
PATHS = ("config", "key_file", "path")
KEPT_KEYWORDS = ("type", "const", "enum", "required", "title", "description")


def verbatim(annotation):
    """A type that JSON lacks. It passes through the generator as a literal, which is unwrapped."""
    return {"type": "string", "enum": [f"<{annotation}>"]}


def converted(schema):
    """A schema of Rust's, as the generator is to read it."""
    if not isinstance(schema, dict):
        return {}
    or_none = " | None" if "null" in schema.get("type", ()) else ""
    if "x-handle" in schema:
        return verbatim(schema["x-handle"] + or_none)
    if "x-callable" in schema:
        takes = {"string": "str"}.get(schema["x-callable"], schema["x-callable"])
        takes = re.sub(r"^Array_of_(.*)", r"list[\1]", takes)
        return verbatim(f"Callable[[{takes}], object]{or_none}")
    result = {key: schema[key] for key in KEPT_KEYWORDS if key in schema}
    if "description" in result:
        result["description"] = re.sub(
            r"\[(`.*?`)\]", r"\1", " ".join(result["description"].split())
        )
    if "$ref" in schema:
        result["$ref"] = (
            schema["$ref"].replace("requests/", "$defs/Given").replace("answers/", "$defs/")
        )
    for key in ("items", "additionalProperties"):
        if schema.get(key):
            result[key] = converted(schema[key])
    if "properties" in schema:
        # Only `required` has the order of the Rust source.
        names = dict.fromkeys([*schema.get("required", ()), *schema["properties"]])
        result["properties"] = {name: member(name, schema["properties"][name]) for name in names}
    if choices := schema.get("oneOf") or schema.get("anyOf"):
        if all("const" in it or "enum" in it for it in choices):
            words = [word for it in choices for word in it.get("enum") or [it["const"]]]
            return result | {"type": "string", "enum": words}
        result["anyOf"] = list(map(converted, choices))
    return result


def member(name, schema):
    if name in PATHS:
        return {"anyOf": [converted(schema), verbatim("os.PathLike[str]")]}
    if name == "max" and schema.get("type") == ["number", "string"]:
        return verbatim("float | str | Decimal")
    return converted(schema)


def public(definitions, names, has_descriptions):
    def inlined(schema):
        if isinstance(schema, list):
            return list(map(inlined, schema))
        if not isinstance(schema, dict):
            return schema
        result = {key: inlined(value) for key, value in schema.items() if key != "$ref"}
        name = schema.get("$ref", "").removeprefix("#/$defs/")
        if name in names:
            return result | {"$ref": f"#/$defs/{names[name]}"}
        if name == "Timestamp":
            return result | {"type": "string", "format": "date-time"}
        return (inlined(definitions[name]) | {"description": None} | result) if name else result

    result = {new: inlined(definitions[old]) for old, new in names.items()}
    for name, schema in result.items():
        if "properties" not in schema:
            schema.pop("description", None)
        for field in schema.get("properties", {}).values():
            if not has_descriptions(name) or not field.get("description"):
                field.pop("description", None)
    return result


def generated(definitions, *flags):
    command = [
        *(sys.executable, "-m", "datamodel_code_generator", "--input-file-type=jsonschema"),
        *("--target-python-version=3.10", "--skip-root-model", "--no-formatters"),
        *(
            "--enum-field-as-literal=all",
            "--use-title-as-name",
        ),
        *("--disable-timestamp", "--disable-warnings", "--no-use-closed-typed-dict", *flags),
    ]
    text = subprocess.check_output(command, input=json.dumps({"$defs": definitions}), text=True)
    text = re.sub(r"Literal\['<(.*?)>'\]", r"\1", text)
    return re.sub(r"\A(#.*\n)+", "", text)


def records(definitions):
    own = public(definitions, RECORDS, lambda name: name != "CalibrationFields")
    # Rust leaves it out if it is false, and it is no part of what the alarm says.
    own["Alarm"]["properties"]["ongoing"] |= {"default": False, "compare": False}
    own["Alarm"]["properties"]["observed"] |= {"default": False}
    own["Alarm"]["properties"]["evidence"] |= {"default": [], "hash": False}
    for name, defaults in DEFAULTS.items():
        for field, default in defaults.items():
            own[name]["required"].remove(field)
            # A list or a dict would make the record unhashable.
            own[name]["properties"][field] |= {"default": default, "hash": False}
    return generated(
        own,
        *("--output-model-type=dataclasses.dataclass", "--frozen-dataclasses", "--keyword-only"),
        *(
            "--strict-nullable",
            *("--field-extra-keys", "compare", "hash"),
            "--output-datetime-class=datetime",
        ),
        *("--use-schema-description", "--use-field-description", "--use-single-line-docstring"),
        "--disable-future-imports",
    )


def tables(definitions):
    own = public(definitions, TABLES, lambda _: False)
    own["JudgeSettings"]["properties"]["model"] = verbatim("str | Callable[..., object]")
    return "from collections.abc import Callable\nfrom decimal import Decimal\n" + generated(
        own,
        *("--output-model-type=typing.TypedDict", "--use-total-false-for-typed-dict"),
        *("--use-generic-container-types", "--use-schema-description"),
        *("--use-single-line-docstring", "--disable-future-imports"),
    )


def stub(requests, answers, objects):
    classes = []
    for handle, operations in objects.items():
        classes.append(f"class {handle}:\n    _object: Object")
        for operation, schemas in operations.items():
            name = handle + operation.title().replace("_", "")
            answers[f"{name}Answer"] = converted(schemas["gives"])
            parameters = ""
            if "properties" in schemas["takes"]:
                requests[f"{name}Request"] = converted(schemas["takes"])
                parameters = f", **parameters: Unpack[{name}Request]"
            classes.append(f"    def {operation}(self{parameters}) -> {name}Answer: ...")
    flags = ("--output-model-type=typing.TypedDict", "--disable-future-imports")
    return "\n".join(
        [
            "import os\nfrom collections.abc import Callable\nfrom typing_extensions import Unpack",
            "from decimal import Decimal\nfrom leeway._native import Object",
            generated(requests, *flags, "--use-generic-container-types"),
            generated(answers, *flags),
            *classes,
        ]
    )


def formatted(file, text):
    for arguments in (["check", "--fix-only"], ["format", "--line-length=320"]):
        command = [sys.executable, "-m", "ruff", *arguments, "--quiet", f"--stdin-filename={file}"]
        text = subprocess.check_output(command, input=text, encoding="utf-8")
    # A long list of literals stays on one line.
    return text.replace('"""\n\nfrom ', '"""\n\n# fmt: off\nfrom ', 1)


def main():
    schema = json.load(sys.stdin)
    requests = {f"Given{name}": converted(it) for name, it in schema["requests"].items()}
    answers = {name: converted(it) for name, it in schema["answers"].items()}
    answers |= {name: requests[f"Given{name}"] for name in ("Channel", "Normalize")}
    answers["Arguments"] = verbatim("dict[str, Any]")
    modules = {
        "_records.py": HEADER.format("What Leeway reports.") + records(answers),
        "_tables.py": HEADER.format("Tables of `leeway.toml`, as dicts.") + tables(requests),
        "_generated.pyi": stub(requests, answers, schema["objects"]),
    }
    for name, text in modules.items():
        file = PACKAGE / name
        text = formatted(file, text)
        if file.exists() and file.read_text("utf-8") == text:
            continue
        if "--check" in sys.argv and file.suffix == ".py":
            sys.exit(f"{file} is stale: run scripts/generate-types")
        file.write_text(text, "utf-8")


main()
