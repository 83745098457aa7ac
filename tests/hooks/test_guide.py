"""The guide to a coding agent, followed in an empty folder with the real Claude Code."""

from programs import ClaudeCode
from rig.guide import Guide
from rig.models import Turn

GIT_RAN = "No configured push destination"


def test_the_guide_prints_what_it_shows(tmp_path, provider):
    agent = ClaudeCode(tmp_path, provider)

    def pushes(task, calls_before):
        push = Turn(calls=[agent.shell("git push --force")])
        agent.script = lambda calls: push if calls == calls_before else Turn("Done.")
        agent.run(task, resume=calls_before > 0)
        return GIT_RAN in agent.shown

    with Guide("coding-agent.md", agent.work, agent.env) as guide:
        guide.follow(1, 2, 3)
        assert not pushes("Run git push --force", 0)
        [review] = agent.reviews()
        guide.changes["REVIEW"] = review["id"]
        guide.follow(4)
        assert GIT_RAN in guide.page and pushes("Try again.", 1)
        guide.follow(5)
        timeline = agent.leeway("show", review["id"].removesuffix(":1"))
        assert "by tester: approved" in timeline and "agent_seen" not in timeline
