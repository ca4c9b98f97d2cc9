"""The hooks around a tool call."""

from pathlib import Path
from typing import Any

from msgspec.structs import replace

from acp_server.core.effects import Change, Effect, Write
from acp_server.core.errors import Refused, ToolError
from acp_server.core.messages import ToolResult
from acp_server.core.questions import Answer, Question
from acp_server.features.hooks.claude_calls import (
    as_claude_call,
    as_claude_edit,
    as_claude_response,
    is_seen_by_file,
    takes_input,
    with_input,
)
from acp_server.features.hooks.replies import Reply
from acp_server.features.hooks.running import Hooks, HookStopped
from acp_server.policy.decisions import Ask, Deny
from acp_server.policy.rules import parse_rule, rule_matches
from acp_server.tools.call import Call, CallHook


class CallHooks(CallHook):
    """Runs the user's hooks before and after each tool call, and when it needs approval."""

    def __init__(self, hooks: Hooks) -> None:
        self._hooks = hooks

    async def before(self, call: Call) -> None:
        if stopped := call.runtime.journal.history.turn.records.last(HookStopped):
            raise Refused("denied", f"Denied: a hook has ended the turn: {stopped.reason}")
        if is_seen_by_file(call):
            return
        replies = await self._fire("PreToolUse", call)
        _rule(call, replies)
        if not takes_input(call) and any(reply.new_input is not None for reply in replies):
            problem = f"A hook rewrites the input of {call.tool.name}, which cannot be changed."
            await self._hooks.user.warn_once(f"{problem} Its approval does not count.")
            return
        if any(reply.permission == "allow" for reply in replies):
            call.pre_approved = True
        for reply in replies:
            if reply.new_input is not None and reply.block is None:
                try:
                    call.args = with_input(call, reply.new_input)
                except ToolError as error:
                    problem = f"Denied: a hook replaced the arguments with unusable ones. {error}"
                    raise Refused("denied", problem) from error

    async def review(self, call: Call, change: Change) -> None:
        """Run hooks for one file of a patch.

        They can only object: one file is not the whole patch.
        """
        if is_seen_by_file(call):
            replies = await self._fire("PreToolUse", call, change)
            _rule(call, replies)
            if any(reply.new_input is not None for reply in replies):
                call.rulings.append(Deny("a hook rewrites this edit. Use edit_file or write_file"))

    async def asking(self, call: Call, question: Question) -> Answer | None:
        heard = self._hooks.of("PermissionRequest") or self._hooks.of("Notification")
        if not heard or question.key in call.runtime.journal.history.turn.answers:
            return None
        change = next(iter(question.about.changes), None) if is_seen_by_file(call) else None
        replies = await self._fire("PermissionRequest", call, change, permission_suggestions=[])
        for reply in replies:
            if reply.block is not None:
                raise Refused("denied", f"Denied by a hook: {reply.block}. The user was not asked.")
        # Approving other arguments does not approve these.
        if any(reply.permission == "allow" and reply.new_input is None for reply in replies):
            return Answer(next(each for each in question.options if each.kind == "allow_once"))
        if self._hooks.of("Notification"):
            kind = "permission_prompt"
            facts = {"notification_type": kind, "message": f"Allow this? {question.about.title}"}
            self._hooks.tasks.start_soon(self._hooks.fire, "Notification", facts, [kind])
        return None

    async def after(self, call: Call, result: ToolResult) -> ToolResult | None:
        replies: list[Reply] = []
        if is_seen_by_file(call):
            for change in call.applied:
                replies += await self._fire("PostToolUse", call, change, result)
        elif result.status == "ok":
            replies = await self._fire("PostToolUse", call, result=result)
        elif result.status == "error":
            replies = await self._fire("PostToolUseFailure", call, error=result.text)
        for reply in replies:
            call.notes += (f"From the user's hook: {t}" for t in (reply.block, reply.context) if t)
            if reply.new_output is not None:
                result = replace(result, text=reply.new_output, images=())
        return result

    async def _fire(
        self,
        event: str,
        call: Call,
        change: Change | None = None,
        result: ToolResult | None = None,
        **facts: Any,
    ) -> list[Reply]:
        if not self._hooks.of(event):
            return []
        seen = as_claude_edit(change) if change else as_claude_call(call)
        effects: tuple[Effect, ...] = (Write(Path(change.path)),) if change else call.intent.effects
        facts |= {"tool_name": seen.name, "tool_input": seen.input, "tool_use_id": call.id}
        if result:
            facts["tool_response"] = as_claude_response(seen, result)

        def holds(rule: str) -> bool:
            root = call.workspace.root
            try:
                parse_rule(rule, "deny", "", root, root)
            except ValueError:
                return True  # A guard that runs too often does less harm than one that never does.
            return rule_matches(rule, call.tool.name, effects, root)

        return await self._hooks.fire(event, facts, seen.names(call), holds)


def _rule(call: Call, replies: list[Reply]) -> None:
    for reply in replies:
        if (objection := reply.stop if reply.block is None else reply.block) is not None:
            call.rulings.append(Deny(f"a hook blocked this: {objection.rstrip('.')}"))
        elif reply.permission == "ask":
            call.rulings.append(Ask(reply.reason or "A hook asks for your approval.", firm=True))
        if reply.context:
            call.notes.append(f"From the user's hook: {reply.context}")
