"""Draws the plan and the status line."""

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from acp_server.acp.rpc import Json
from acp_server.core.text import count, dollars, one_line
from acp_server.terminal.conversation import Conversation
from acp_server.terminal.markup import single

PLAN_ROWS = 4
_MODES = {"plan": "blue", "auto": "yellow", "full": "red"}
_TODOS = {"completed": ("✓", "dim"), "in_progress": ("▶", "bold"), "pending": ("○", "")}


def plan_view(todos: list[Json]) -> RenderableType:
    """The part of the plan around the first open item."""
    done = [todo["status"] == "completed" for todo in todos]
    first_open = done.index(False) if False in done else len(done)
    start = max(0, min(first_open - 1, len(todos) - PLAN_ROWS))
    rows = [single((f"Plan, {sum(done)} of {len(todos)} done", "dim"))]
    for todo in todos[start : start + PLAN_ROWS]:
        mark, style = _TODOS[todo["status"]]
        rows.append(single((f"{mark} {todo['content']}", style)))
    return Group(*rows)


def status_line(conversation: Conversation, hint: str) -> RenderableType:
    mode, usage = conversation.picked("mode"), conversation.usage
    model = conversation.picked("model")
    parts = [(mode, f"bold {_MODES.get(mode, 'green')}")]
    parts.append((model if len(model) <= 32 else f"…{model[-31:]}", "dim"))
    if size := usage.get("size"):
        share = usage["used"] / size
        parts.append((f"{share:.0%} of {size / 1000:.0f}k", "yellow" if share > 0.75 else "dim"))
    if cost := usage.get("cost"):
        parts.append((dollars(cost["amount"]), "dim"))
    if tasks := conversation.tasks:
        parts.append((f"{count(len(tasks), 'task')}: {one_line(tasks[-1]['title'], 30)}", "cyan"))
    joined = [piece for part in parts if part[0] for piece in ((" · ", "dim"), part)][1:]
    line = Table.grid(expand=True)
    line.add_column(ratio=1, no_wrap=True)
    line.add_column(no_wrap=True)
    line.add_row(single(*joined), Text(f" {hint}", "dim"))
    return line
