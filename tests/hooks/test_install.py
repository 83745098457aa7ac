"""Installing and uninstalling change Leeway's own hooks, and nothing else."""

import json
import shlex

import pytest
from session import LEEWAY

FILES = {
    "claude-code": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
}
OWN = """\ufeff{\r
\t// My settings.\r
\t"env": {"KEY": "secret", "big": 123456789012345678901234567890},\r
\t"hooks": {\r
\t\t"SessionEnd": [\r
\t\t\t{"hooks": [{"type": "command", "command": "notify-send leeway"}]}\r
\t\t]\r
\t}\r
}\r
""".encode()


@pytest.fixture
def settings(session):
    file = session.folder / FILES[session.agent]
    file.parent.mkdir()
    return file


def test_it_can_be_run_twice_and_undone_to_the_byte(session, settings):
    kept = session.folder / "dotfiles.json"
    kept.write_bytes(OWN)
    kept.chmod(0o640)
    settings.symlink_to(kept)
    shown = session.leeway("hook", "install", session.agent, "--dry-run")
    assert f"hook {session.agent}" in shown and "secret" not in shown
    assert kept.read_bytes() == OWN

    session.leeway("hook", "install", session.agent)
    installed = kept.read_bytes()
    assert installed != OWN and installed.count(b"\n") == installed.count(b"\r\n")
    assert "needs no change" in session.leeway("hook", "install", session.agent)
    assert "\n- " in session.leeway("hook", "uninstall", session.agent)
    assert "needs no change" in session.leeway("hook", "uninstall", session.agent)
    assert (kept.read_bytes(), kept.stat().st_mode & 0o777, settings.is_symlink()) == (
        OWN,
        0o640,
        True,
    )


def test_a_named_file_and_store_replace_the_earlier_command(session):
    settings, name = session.folder / FILES[session.agent], "it's $(mine).toml"
    session.leeway("hook", "uninstall", session.agent)
    assert not settings.exists()
    (session.folder / name).touch()
    session.leeway("hook", "install", session.agent)
    session.leeway("hook", "install", session.agent, "--config", name, "--store", "sqlite:///my.db")
    [group] = json.loads(settings.read_text())["hooks"]["SessionEnd"]
    named = ["--config", str(session.folder / name), "--store", f"sqlite:///{session.folder}/my.db"]
    assert shlex.split(group["hooks"][0]["command"]) == [LEEWAY, *named, "hook", session.agent]
    session.leeway("hook", "uninstall", session.agent)
    assert json.loads(settings.read_text()) == {}


@pytest.mark.parametrize(
    "text", ['{"a": 1,}', "[]", '{"hooks": []}', '{"hooks": {"SessionEnd": 1}}']
)
def test_a_file_that_is_not_understood_is_left_alone(session, settings, text):
    settings.write_text(text)
    assert f"cannot edit {settings}" in session.leeway("hook", "install", session.agent, code=2)
    assert settings.read_text() == text


def test_a_password_is_never_written(claude):
    store = "postgres://me:secret@127.0.0.1/db"
    assert "secret" not in claude.leeway("hook", "install", "codex", "--store", store, code=2)
    assert not (claude.folder / ".codex").exists()


def test_the_file_is_the_projects_or_where_the_agent_was_told_to_look(claude):
    claude.env["CLAUDE_CONFIG_DIR"] = str(claude.folder / "moved")
    claude.leeway("hook", "install", "claude-code")
    claude.leeway("hook", "install", "claude-code", "--project")
    written = {str(file.relative_to(claude.folder)) for file in claude.folder.rglob("*.json")}
    assert written == {"moved/settings.json", ".claude/settings.local.json"}
