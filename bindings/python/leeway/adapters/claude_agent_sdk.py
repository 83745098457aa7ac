"""The Claude Agent SDK: `ClaudeAgentOptions(hooks=leeway_hooks(supervisor))`.

The hooks do what those of `leeway hook claude-code` do. Each session is a run, and a call that needs
approval goes to `can_use_tool`, or else waits in a review.
"""

from functools import partial
from pathlib import Path
from typing import cast

from claude_agent_sdk import HookContext, HookInput, HookJSONOutput, HookMatcher
from claude_agent_sdk.types import HookEvent

from leeway import Supervisor
from leeway.adapters import kit

__all__ = ["leeway_hooks", "resume"]


def leeway_hooks(
    supervisor: Supervisor, *, labels: kit.Labels = None
) -> dict[HookEvent, list[HookMatcher]]:
    """The value for `ClaudeAgentOptions.hooks`, to which other hooks may be added.

    The agent brings its own tools, so `supervisor` no longer checks the names in its settings.

    Args:
        labels: More labels for the run, or a function that works them out from a hook's input.
    """
    hooks = kit.Adapter(supervisor, labels=labels).claude_code_hooks()
    begun: set[str] = set()

    def respond(event: HookInput) -> object:
        # The SDK calls no hook at `SessionStart`, so a session's first prompt stands in for it.
        if event["hook_event_name"] == "UserPromptSubmit" and event["session_id"] not in begun:
            if not _has_a_reply(Path(event["transcript_path"])):
                start = {"hook_event_name": "SessionStart", "source": "startup"}
                hooks["SessionStart"]({**event, **start})
            begun.add(event["session_id"])
        return hooks[event["hook_event_name"]](event)

    async def hook(event: HookInput, _call_id: str | None, _context: HookContext) -> HookJSONOutput:
        try:
            return cast(HookJSONOutput, await kit.invoke(partial(respond, event)))
        except Exception as error:
            # The SDK runs the tool if its hook raises.
            if event["hook_event_name"] != "PreToolUse":
                raise
            return {
                "hookSpecificOutput": {
                    "hookEventName": "PreToolUse",
                    "permissionDecision": "deny",
                    "permissionDecisionReason": f"Leeway cannot judge this call: {error}",
                }
            }

    return {cast(HookEvent, event): [HookMatcher(hooks=[hook])] for event in hooks}


def resume(supervisor: Supervisor, session_id: str) -> str | None:
    """The prompt with which a session acts on what people have decided, if they have.

    Only the agent can run its tools, so the prompt asks it to make each call again.
    """
    return kit.Adapter(supervisor).claude_code_prompt(session_id)


def _has_a_reply(transcript: Path) -> bool:
    if not transcript.exists():
        return False
    with transcript.open("rb") as lines:
        return any(b'"type":"assistant"' in line for line in lines)
