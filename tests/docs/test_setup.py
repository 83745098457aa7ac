"""`leeway init`, the JSON Schema and shell completions."""

import json
import re
import subprocess

import jsonschema
import pytest
import tomllib
from test_pages import LEEWAY, ROOT, blocks, load

SCHEMA = json.loads(subprocess.check_output([LEEWAY, "init", "--schema"]))


@pytest.mark.parametrize("config", blocks("toml"))
def test_the_schema_takes_each_example(config):
    jsonschema.validate(tomllib.loads(config), SCHEMA)


def test_init_writes_a_file_that_loads_commented_or_not_and_overwrites_nothing(tmp_path):
    subprocess.run([LEEWAY, "init"], cwd=tmp_path, check=True)
    written = (tmp_path / "leeway.toml").read_text()
    assert tomllib.loads(written) == {}
    assert json.loads((tmp_path / "leeway.schema.json").read_text()) == SCHEMA

    switched_on = re.sub(r"^# ", "", written, flags=re.MULTILINE)
    assert tomllib.loads(switched_on)["tools"]
    assert load(tmp_path, switched_on.encode()).returncode == 0
    again = subprocess.run([LEEWAY, "init"], cwd=tmp_path, capture_output=True, check=False)
    assert (again.returncode, (tmp_path / "leeway.toml").read_text()) == (2, switched_on)


def test_bash_completes_a_subcommand():
    complete = (
        'COMP_WORDS=(leeway review res); COMP_CWORD=2; _leeway leeway res review; echo "$COMPREPLY"'
    )
    script = subprocess.check_output([LEEWAY, "completions", "bash"], text=True) + complete
    assert subprocess.check_output(["bash"], input=script, text=True).strip() in (
        "resolve",
        "respond",
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_preset_is_added_to_a_file_however_it_was_saved(encoding, tmp_path):
    file = tmp_path / "leeway.toml"
    file.write_text('#:schema s.json\n[roles]\nfinance = ["Zoë"]\n', encoding, newline="\r\n")
    install = [LEEWAY, "hook", "install", "claude-code", "--project", "--preset=coding"]
    subprocess.run(install, cwd=tmp_path, env={"HOME": str(tmp_path)}, check=True)
    edited = file.read_text("utf-8")
    assert edited.startswith("#:schema")
    assert tomllib.loads(edited) == {"presets": ["coding"], "roles": {"finance": ["Zoë"]}}


def test_the_reference_has_every_public_command_flag_and_variable():
    page = (ROOT / "docs/reference/command-line.md").read_text("utf-8")
    sections = dict(re.findall(r"^#+ `(.*?)`$(.*?)(?=^#|\Z)", page, re.MULTILINE | re.DOTALL))
    for name in (ROOT / "tests/promises/listed/command_line.txt").read_text().splitlines():
        command, dashes, flag = name.partition(" --")
        if name.startswith("$"):
            assert f"`{name[1:]}`" in page
        else:
            assert f"{dashes}{flag}".strip() in sections[command], name
