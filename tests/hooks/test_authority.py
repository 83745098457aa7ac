"""Claude Code's prompt does not show who answers it, so it stands in for no role."""

from session import denial

RULE = '[[rules]]\nname = "pushes"\ntool = "Bash"\nthen = "ask"\n'
ROLE = f'roles.leads = ["ann", "bob"]\n{RULE}role = "leads"\n'


def is_prompted(output):
    return output["hookSpecificOutput"]["permissionDecision"] == "ask"


def test_a_yes_at_the_prompt_is_marked_and_the_channel_can_be_refused(claude):
    claude.configure(f'approvals.refuse_channels = ["chat"]\n{RULE}')
    push = claude.call("git push")
    assert is_prompted(claude.before(push))
    claude.after(push, "pushed")
    assert '"channel":"prompt"' in claude.leeway("show", claude.run, "--json")

    claude.configure(f'approvals.refuse_channels = ["prompt"]\n{RULE}')
    assert f"review {claude.run}:2 waits" in denial(claude.before(claude.call("git push")))


def test_a_call_that_needs_a_role_is_held_even_if_it_was_first_put_to_the_prompt(claude):
    claude.configure(RULE)
    assert is_prompted(claude.before(claude.call("git push")))
    claude.configure(ROLE)
    held = denial(claude.before(claude.call("git push")))
    assert f"review {claude.run}:1 waits" in held and "1 person in `leads`" in held
    assert "not in the role" in claude.leeway("review", "approve", f"{claude.run}:1", code=2)
    claude.leeway("review", "approve", f"{claude.run}:1", "--by", "ann")
    assert claude.before(claude.call("git push")) == {}
