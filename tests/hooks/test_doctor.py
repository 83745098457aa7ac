"""`leeway doctor`, and the faults of a setup that it is there to show."""

import json
import os
import shutil
import subprocess

import pytest
from session import LEEWAY, denial


def doctor(session, cwd=None):
    ran = subprocess.run(
        [LEEWAY, "doctor"],
        env=session.env,
        cwd=cwd or session.folder,
        capture_output=True,
        check=False,
    )
    return ran.returncode, ran.stdout.decode()


def test_it_says_which_agents_are_guarded_by_which_files_and_rules(claude):
    code, said = doctor(claude)
    assert code == 1 and "No agent is guarded" in said
    assert "--preset coding" in claude.leeway("hook", "install", "gemini")
    claude.leeway("hook", "install", "opencode", "--preset", "coding")
    claude.configure('[[rules]]\nname = "no-push"\ncommand = "git push"\nthen = "deny"')
    (claude.folder / "sub").mkdir()
    code, said = doctor(claude, claude.folder / "sub")
    rows = [" ".join(line.split()) for line in said.splitlines()]
    assert code == 0, said
    assert f"gemini guarded by {claude.folder}/.gemini/settings.json" in rows
    assert any(row.startswith("codex not guarded") for row in rows)
    for file in (".config/leeway/leeway.toml", "leeway.toml"):
        assert str(claude.folder / file) in rows
    assert "no-push denies `git push`" in rows and "force-push asks about" in " ".join(rows)


@pytest.mark.parametrize(
    ("entry", "advice"),
    [("bash", "did you mean `Bash`?"), ('"Bash(git push:*)"', 'command = "git push"')],
)
def test_a_rule_that_can_never_match_is_named_at_once(claude, entry, advice):
    claude.configure(f"[interrupt_on]\n{entry} = true")
    install = [LEEWAY, "hook", "install", "claude-code"]
    ran = subprocess.run(
        install, env=claude.env, cwd=claude.folder, capture_output=True, check=True
    )
    code, said = doctor(claude)
    assert advice in ran.stderr.decode() and advice in said and code == 1


def test_hooks_that_are_switched_off_old_or_untrusted_are_problems(claude):
    for agent in ("claude-code", "codex", "gemini"):
        claude.leeway("hook", "install", agent)
    for file, change in [
        (".claude/settings.json", lambda it: it.update(disableAllHooks=True)),
        (".gemini/settings.json", lambda it: it["hooks"].pop("AfterAgent")),
    ]:
        settings = json.loads((claude.folder / file).read_text())
        change(settings)
        (claude.folder / file).write_text(json.dumps(settings))
    _, said = doctor(claude)
    assert "switches every hook" in said and "out of date" in said and "trust them" in said


def test_the_link_is_recorded_so_that_an_upgrade_keeps_the_hook(claude):
    old, link = claude.folder / "1.0/leeway", claude.folder / "bin/leeway"
    old.parent.mkdir()
    link.parent.mkdir()
    shutil.copy(LEEWAY, old)
    link.symlink_to(old)
    env = claude.env | {"PATH": str(link.parent)}
    subprocess.run(
        ["leeway", "hook", "install", "claude-code"], env=env, check=True, cwd=claude.folder
    )
    old.unlink()
    assert "which is gone" in doctor(claude)[1]
    link.unlink()
    link.symlink_to(os.path.abspath(LEEWAY))
    assert doctor(claude)[0] == 0


def test_settings_with_a_typo_can_be_read_and_nothing_else_runs(session):
    session.configure("preset = ['coding']")
    reader = {"claude-code": "Read", "gemini": "read_file"}.get(session.agent)
    allowed = [session.call("cat leeway.toml"), session.call("leeway doctor")]
    allowed += [session.call(tool=reader, file_path="leeway.toml")] if reader else []
    for call in allowed:
        answer = session.before(call)
        assert not denial(answer) and "Did you mean `presets`?" in answer["systemMessage"]
    for command in (
        "cat leeway.toml; git push -f",
        "cat > leeway.toml",
        "cat .env leeway.toml",
        "ls",
    ):
        assert denial(session.before(session.call(command))), command
    edit = session.before(session.call(tool="Edit", file_path="leeway.toml", new_string="presets"))
    assert bool(denial(edit)) == (session.agent != "claude-code")
