"""The manual's links lead somewhere, and its configuration examples load."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LEEWAY = os.environ.get("LEEWAY_BIN", ROOT / "target/debug/leeway")
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def blocks(language):
    return [
        pytest.param(code, id=f"{page.name}-{number}")
        for page in PAGES
        for number, code in enumerate(
            re.findall(
                rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL
            )
        )
    ]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def load(folder, config):
    (folder / "leeway.toml").write_bytes(config)
    return subprocess.run(
        [LEEWAY, "scan", "-"],
        input='[{"role": "user", "content": "hello"}]',
        cwd=folder,
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_index_lists_every_page():
    docs = ROOT / "docs"
    listed = re.findall(r"^\|.*", (docs / "README.md").read_text("utf-8"), re.MULTILINE)
    pages = [page.relative_to(docs).as_posix() for page in docs.glob("*/**/*.md")]
    assert [page for page in pages if f"]({page})" not in "".join(listed)] == []


def test_the_readme_shows_what_the_demo_prints(tmp_path):
    [shown] = re.findall(r"```text\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    printed = subprocess.check_output([LEEWAY, "demo"], env={"HOME": tmp_path}, encoding="utf-8")
    for scene in shown.split("\n\n"):
        # `…` stands for any text of the same scene.
        pattern = ".*".join(re.escape(part.rstrip()) for part in scene.split("…"))
        assert any(re.match(pattern, it, re.DOTALL) for it in printed.split("\n\n")), scene


@pytest.mark.parametrize("config", blocks("toml"))
def test_a_configuration_example_loads(config, tmp_path):
    loaded = load(tmp_path, config.encode())
    assert loaded.returncode == 0, loaded.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_unknown_key_is_named_with_its_line_however_the_file_was_saved(encoding, tmp_path):
    loaded = load(tmp_path, "\r\n[loops]\r\npatiense = 3\r\n".encode(encoding))
    assert loaded.returncode == 2
    assert "line 3" in loaded.stderr
    assert "Did you mean `patience`?" in loaded.stderr


def test_the_restate_page_shows_its_examples_own_step():
    [step] = (block for block in blocks("py") if block.id.startswith("restate.md"))
    assert step.values[0] in (ROOT / "examples/restate/refunds.py").read_text("utf-8")


def test_the_refunds_page_shows_its_examples_own_rules():
    rules = (ROOT / "examples/refunds/leeway.toml").read_text("utf-8")
    assert f"```toml\n{rules}```" in (ROOT / "docs/guides/refunds.md").read_text("utf-8")
