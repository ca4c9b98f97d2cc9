"""Renders the report as one HTML page that has no script, loads nothing and escapes all text."""

from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

import msgspec

from acp_server.core.text import count, inert
from acp_server.evaluation import figures
from acp_server.evaluation.figures import Group
from acp_server.evaluation.results import FINISHED, RunResult

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_SPEAKERS = {
    "prompt": "Prompt",
    "agent": "Agent",
    "thought": "Reasoning",
    "tool": "Call",
    "permission": "Permission",
    "model": "The model's reply, as sent",
    "log": "The end of the agent's log",
}
_LABELS, _AXIS, _ROW = 90, 560, 26  # The chart's measures.


def page(results: Sequence[RunResult]) -> str:
    rows = [result.row for result in results]
    groups = figures.groups_of(rows)
    style = Path(__file__).with_name("page.css").read_text()
    notes = [*figures.comparisons(groups), *figures.disagreements(rows), figures.METHOD]
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>acp-agent eval</title>
<style>{style}</style>
<h1>{count(len(rows), "run")} on {count(len({row.task for row in rows}), "task")}</h1>
<h2>Pass rate over all runs, with its 95% interval</h2>
{_chart(groups)}
<h2>Figures</h2>
<div class="wide"><table>
{_cells("th", figures.HEADINGS)}
{"".join(_cells("td", group.cells()) for group in groups)}
</table></div>
{"".join(f"<p>{_text(note)}</p>" for note in notes)}
<h2>Runs</h2>
{"".join(map(_run, results))}
</html>
"""


def _chart(groups: Sequence[Group]) -> str:
    marks, y, subject = [], 0, None
    for group in groups:
        if group.subject != subject:
            y, subject = y + _ROW, group.subject
            marks.append(f'<text class="subject" y="{y}">{_text(subject)}</text>')
        y += _ROW
        marks.append(f'<text x="10" y="{y}">Tier {group.tier}</text>{_mark(group, y - 5)}')
    ticks = [
        f'<line class="grid" x1="{_x(share)}" x2="{_x(share)}" y1="{_ROW + 8}" y2="{y + 8}"/>'
        f'<text x="{_x(share)}" y="{y + _ROW}" text-anchor="middle">{share:.0%}</text>'
        for share in (0, 0.25, 0.5, 0.75, 1)
    ]
    box = f"0 0 {_LABELS + _AXIS + 70} {y + _ROW + 8}"
    label = "Pass rates. The table below has the same figures."
    return f'<svg viewBox="{box}" role="img" aria-label="{label}">{"".join(ticks + marks)}</svg>'


def _mark(group: Group, y: int) -> str:
    if not group.fits:
        return f'<text x="{_LABELS + 8}" y="{y + 5}">The prompt does not fit the window.</text>'
    rate = figures.pass_rate(group.rows)
    return (
        f'<line class="interval" x1="{_x(rate.low)}" x2="{_x(rate.high)}" y1="{y}" y2="{y}"/>'
        f'<circle cx="{_x(rate.passed / rate.runs)}" cy="{y}" r="6"/>'
        f'<text x="{_x(1) + 16}" y="{y + 5}">{rate.passed}/{rate.runs}</text>'
    )


def _x(share: float) -> int:
    return round(_LABELS + _AXIS * share)


def _run(result: RunResult) -> str:
    row = result.row
    kind = "passed" if row.outcome == "passed" else "failed" if row.outcome in FINISHED else "cut"
    title = f"{row.task}, tier {row.tier}, {row.subject}, run {row.repeat}"
    said = f" The agent's own verdict: {row.verdict}." if row.verdict else ""
    blocks = [(_SPEAKERS[entry.kind], entry.text) for entry in result.transcript]
    blocks += [("Changes", result.diff)] if result.diff else []
    blocks += [("Row", msgspec.json.encode(row).decode())]
    shown = "".join(f"<h3>{name}</h3><pre>{_text(text)}</pre>" for name, text in blocks)
    return (
        f'<details><summary><b class="{kind}">{row.outcome}</b> {_text(title)}</summary>'
        f"<p>{_text(row.reason)} ({row.seconds:.0f} s).{_text(said)}</p>"
        f"{shown}</details>\n"
    )


def _cells(tag: str, texts: Iterable[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{_text(text)}</{tag}>' for text in texts)}</tr>\n"


def _text(text: str) -> str:
    return escape(inert(text))
