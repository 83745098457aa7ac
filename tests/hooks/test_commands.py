"""Commands that happen once, with the events that each agent sends."""

import subprocess

import pytest
from session import Session, denial

URL = "https://github.com/acme/shop/pull/7"
CREATE = "gh pr create --title 'Fix the cart' --body 'It was broken.'"


def git(session, *words):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    subprocess.run(["git", *identity, *words], cwd=session.folder, check=True, capture_output=True)


def prepared(session):
    session.configure('presets = ["coding"]')
    git(session, "init", "--initial-branch", "fix")
    git(session, "remote", "add", "origin", "git@github.com:Acme/shop.git")
    git(session, "commit", "--allow-empty", "-m", "First")
    return session


@pytest.fixture
def shop(claude):
    return prepared(claude)


def runs(session, command, text=URL, **fields):
    """Whether the command is let through. If so, it prints `text`."""
    call = session.call(command)
    if denial(session.before(call, **fields)):
        return False
    session.after(call, text, **fields)
    return True


def fails(session, command, error):
    call = session.call(command)
    assert session.before(call) == {}
    session.send("PostToolUseFailure", **call, error=error)


def test_a_repeat_gets_the_first_result_in_any_prompt_subagent_session_or_agent(session):
    assert runs(prepared(session), CREATE)
    session.send("UserPromptSubmit", prompt="Open the pull request.")
    other = Session("gemini" if session.agent != "gemini" else "codex", session.folder)
    for asker, fields in [
        (session, {}),
        (session, {"agent_id": "helper"}),
        (session, {"session_id": "s2"}),
        (other, {}),
    ]:
        why = denial(asker.before(asker.call(CREATE), **fields))
        assert "already done" in why and URL in why
    assert session.listing("review", "list") == []


@pytest.mark.parametrize(
    "again",
    [
        "gh pr new -b Other -t 'fix the  cart.'",
        "gh pr create --title 'Mend the basket' --base main",
        "gh pr create --fill",
        "cd /tmp && gh -R acme/Shop pr create --head me:fix -t 'Fix the cart'",
        "git push -u origin fix && gh pr create -t 'Fix the cart' 2>&1 | tail -1",
    ],
)
def test_a_pull_request_in_other_words_is_the_same(shop, again):
    assert runs(shop, CREATE)
    assert not runs(shop, again)


def test_other_work_is_not_held_up(shop):
    assert runs(shop, CREATE)
    others = [
        "git checkout -b next && gh pr create --title 'Fix the cart'",
        "gh pr create --title 'Fix the cart' --base release",
        "gh pr create --title 'Fix the cart' --repo acme/till",
        "git commit -m More && gh pr create --title 'A second change'",
        f"{CREATE} --dry-run",
        f"echo {CREATE}",
        "gh issue create --title 'Fix the cart'",
    ]
    assert [command for command in others if not runs(shop, command, f"{URL}\n/issues/8")] == []
    git(shop, "commit", "--allow-empty", "-m", "Second")
    assert not runs(shop, CREATE)
    assert runs(shop, "gh pr create --title 'A third change'")


def test_comments_and_releases_are_known_by_what_they_say(shop):
    note = shop.folder / "note.md"
    note.write_text("Looks good\n")
    written = "cat > new.md <<E\nLooks good\nE\ngh pr comment 7 -F new.md"
    assert runs(shop, "gh pr comment 7 --body 'Looks good'")
    for same in [f"gh issue comment {URL} -b 'looks good'", "gh pr comment 7 -F note.md", written]:
        assert not runs(shop, same), same
    note.write_text("One more thing")
    assert runs(shop, "gh pr comment 7 -F note.md")
    assert runs(shop, "gh pr comment 8 --body 'Looks good'")
    assert [runs(shop, "gh pr comment 7 -b '@bot review'") for _ in range(2)] == [True, True]
    post = "gh api repos/acme/shop/issues/7/comments -f body=Hello"
    assert [runs(shop, it) for it in (post, post, f"{post} -X GET")] == [True, False, True]
    tags = ["v1 -n First", "v1 --generate-notes", "v2 -n First"]
    assert [runs(shop, f"gh release create {it}") for it in tags] == [True, False, True]


def test_one_command_that_is_done_keeps_the_whole_call_from_running(shop):
    issue = "gh issue create -t {}".format
    assert runs(shop, issue("A"), "/issues/1")
    assert "without that command" in denial(shop.before(shop.call(f"{issue('B')}; {issue('A')}")))
    assert "twice" in denial(shop.before(shop.call(f"for i in 1 2; do {issue('B')}; done")))
    assert runs(shop, f"{issue('B')} || {issue('B')}", "/issues/2")
    assert runs(shop, f"for t in C D; do {issue('$t')}; done", "/issues/3\n/issues/4")
    assert not runs(shop, issue("D"))


@pytest.mark.parametrize(
    "error",
    [
        "Exit code 1\naborted: you must first push the current branch to a remote",
        "Exit code 1\npull request create failed: GraphQL: No commits between main and fix",
        "Exit code 1\nerror: failed to push some refs",
        "Exit code 127\nbash: line 1: gh: command not found",
    ],
)
def test_a_failure_that_plainly_did_nothing_may_be_tried_again(shop, error):
    fails(shop, f"git push && {CREATE}", error)
    assert shop.listing("review", "list") == []
    assert runs(shop, CREATE)


def test_so_may_one_whose_status_a_pipe_hides(session):
    assert runs(
        prepared(session), f"{CREATE} 2>&1 | tail -3", "pull request create failed: no base"
    )
    assert runs(session, CREATE)


def test_a_later_commands_failure_does_not_undo_it(shop):
    fails(shop, f"{CREATE} && gh pr checks", f"Exit code 1\n{URL}\nlint fail")
    assert URL in denial(shop.before(shop.call(CREATE)))


@pytest.mark.parametrize(
    ("command", "error"),
    [
        (CREATE, "Exit code 1\nHTTP 502: Bad Gateway"),
        (CREATE, "Command timed out after 2m"),
        (f"{CREATE} > /dev/null && false", "Exit code 1"),
        (CREATE, None),
    ],
)
def test_a_person_settles_an_outcome_that_is_not_plain(shop, command, error):
    if error:
        fails(shop, command, error)
    else:
        assert shop.before(shop.call(command)) == {}
        assert not runs(shop, CREATE, session_id="s2")
        shop.send("UserPromptSubmit", prompt="Are you there?")
    assert not runs(shop, CREATE) and not runs(shop, CREATE, session_id="s2")
    assert runs(shop, "git status", "clean")
    [review] = shop.listing("review", "list")
    shop.leeway("review", "resolve", review["id"], "--did-not-happen")
    assert runs(shop, CREATE)


def test_a_person_can_release_it(shop):
    assert runs(shop, "gh issue create -t Weekly", "/issues/1")
    [key] = shop.listing("keys", "list", shop.run)
    shop.leeway("keys", "release", key["key"], "--why", "It is a new week")
    assert runs(shop, "gh issue create -t Weekly", "/issues/2")


def test_a_users_own_command_is_known_by_all_its_words(claude):
    claude.configure('[commands."pay send"]\neffect = "irreversible"\nscope = "store"')
    assert runs(claude, "pay send ann --fast --amount=5", "ok")
    assert not runs(claude, "pay --amount=5 --fast send ann", session_id="s2")
    assert runs(claude, "pay send ann --fast --amount=6", "ok")
    fails(claude, "pay send bob", "Exit code 1\nthe ledger is odd")
    assert not runs(claude, "pay send bob")


def test_a_keyed_tool_is_shared_with_subagents_and_not_with_other_sessions(claude):
    claude.configure('[tools.pay]\neffect = "irreversible"\nkey = ["invoice"]')
    first = claude.call(tool="pay", invoice=7)
    assert claude.before(first) == {}
    claude.after(first, "receipt 1")
    assert "receipt 1" in denial(claude.before(claude.call(tool="pay", invoice=7), agent_id="a"))
    assert claude.before(claude.call(tool="pay", invoice=7), session_id="s2") == {}
