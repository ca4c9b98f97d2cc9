"""Which hooks apply, and what their answers mean, as Claude Code defines both."""

import json
import re
from collections.abc import Iterable
from typing import Any

from acp_server.config.extensions.reading import table
from acp_server.core.messages import Data
from acp_server.core.patterns import lazy_pattern

LONGEST_OUTPUT = 10_000
BLOCKING_EXIT = 2
_NAMES = lazy_pattern(r"[\w ,|-]+", re.ASCII)
_PLAIN_TEXT_IS_CONTEXT = ("SessionStart", "UserPromptSubmit")
_PERMISSIONS = {"allow": "allow", "approve": "allow", "deny": "", "block": ""}


class Reply(Data):
    """What one hook said."""

    block: str | None = None  # The reason. What is blocked depends on the event.
    stop: str | None = None  # The reason to end the turn.
    permission: str = ""  # "allow" or "ask".
    reason: str = ""  # For asking.
    context: str = ""  # For the model.
    message: str = ""  # For the user.
    new_input: dict[str, Any] | None = None
    new_output: str | None = None
    failure: str = ""


def matches(matcher: str, names: Iterable[str] | None) -> bool:
    """Whether a matcher fits any of the names. `names` is None for an event without any."""
    if names is None or matcher.strip() in ("", "*"):
        return True
    if _NAMES.fullmatch(matcher):
        return not {name.strip() for name in re.split("[,|]", matcher)}.isdisjoint(names)
    return any(re.search(matcher, name) for name in names)


def read_reply(event: str, code: int, stdout: str, stderr: str) -> Reply:
    stdout, stderr = stdout.strip().removeprefix("\ufeff"), stderr.strip()[:LONGEST_OUTPUT]
    said: dict[str, Any] = {}
    if stdout.startswith("{"):
        try:
            said = _fields(json.loads(stdout, strict=False))
        except (ValueError, RecursionError) as error:
            said = {"failure": f"its output is not valid JSON ({error})"}
    elif code == 0 and event in _PLAIN_TEXT_IS_CONTEXT:
        said = {"context": _text(stdout)}
    if code == BLOCKING_EXIT and event != "PermissionRequest":
        said |= {"block": stderr or said.get("block") or "", "permission": ""}
    elif code != 0:
        said["failure"] = f"exit code {code}" + (f": {stderr}" if stderr else "")
    return Reply(**said)


def _fields(output: dict[str, Any]) -> dict[str, Any]:
    specific = table(output.get("hookSpecificOutput"))
    request = table(specific.get("decision"))
    verdicts = [specific.get("permissionDecision"), request.get("behavior"), output.get("decision")]
    words = [str(verdict).lower() for verdict in verdicts if verdict]
    reasons = (
        specific.get("permissionDecisionReason"),
        request.get("message"),
        output.get("reason"),
    )
    reason = _text(next(filter(None, reasons), ""))
    stops = output.get("continue") is False or request.get("interrupt") is True
    new_input = specific.get("updatedInput", request.get("updatedInput"))
    new_output = specific.get("updatedToolOutput", specific.get("updatedMCPToolOutput"))
    if isinstance(new_output, dict) and "stdout" in new_output:
        new_output = _text(new_output["stdout"]) + _text(new_output.get("stderr"))
    return {
        "block": reason if {"deny", "block"} & set(words) else None,
        "stop": (_text(output.get("stopReason")) or reason) if stops else None,
        # Any other word asks: one that we do not know may have been meant to stop the call.
        "permission": _PERMISSIONS.get(words[0], "ask") if words else "",
        "reason": reason,
        "context": _text(specific.get("additionalContext", output.get("additionalContext"))),
        "message": _text(output.get("systemMessage")),
        "new_input": new_input if isinstance(new_input, dict) else None,
        "new_output": None if new_output is None else _text(new_output),
    }


def _text(value: Any) -> str:
    text = "" if value is None else value if isinstance(value, str) else json.dumps(value)
    return text[:LONGEST_OUTPUT].encode(errors="replace").decode()
