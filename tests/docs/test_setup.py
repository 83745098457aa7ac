"""`leeway init`, the JSON Schema and shell completions."""

import json
import re
import subprocess

import jsonschema
import pytest
import tomllib
from test_pages import LEEWAY, blocks, load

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
