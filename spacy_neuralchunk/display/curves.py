"""The history of a training run as an HTML page, with SVG line charts."""

import math
from collections.abc import Mapping, Sequence

from .page import format_page

Record = Mapping[str, float | None]

_SCORE_TITLES = {
    "f1": "F1",
    "precision": "Precision",
    "recall": "Recall",
    "intent_accuracy": "Intent accuracy",
    "wholly_right": "Wholly right",
    "clause_f1": "Clause F1",
}
_COLUMN_TITLES = {"step": "Step", "seconds": "Seconds", "loss": "Loss", **_SCORE_TITLES}
_COLORS = ("#0072b2", "#56b4e9", "#009e73", "#d55e00", "#e69f00", "#cc79a7")
_LEFT, _RIGHT, _TOP, _BOTTOM = 55, 560, 15, 255  # the plot's edges in px
_MAX_INTERVAL_COUNT = 6  # between the ticks of an axis
_STYLE = """figure { display: inline-block; margin: 0 2rem 2rem 0; vertical-align: top }
figcaption { max-width: 590px }
svg { font-size: 12px; max-width: 100% }
td, th { text-align: right }
.selected { font-weight: bold; background: #f2f2f2 }
"""


def format_history_page(records: Sequence[Record], selected_step: int | None) -> str:
    """Return a page with the curves of the loss and of the dev scores, and a table of both.

    records: At least one evaluation, with `step`, `seconds`, `loss` and percentages.
    selected_step: The step to highlight, or None.
    """
    columns = {name: title for name, title in _COLUMN_TITLES.items() if name in records[0]}
    scores = {name: title for name, title in _SCORE_TITLES.items() if name in columns}
    parts = [
        _format_chart("Training loss per word", {"loss": ""}, records, selected_step),
        _format_chart("Dev scores (%)", scores, records, selected_step),
    ]
    if selected_step is not None:
        parts.append(f"<p>The model of step {selected_step} is selected (dashed line).</p>")
    parts += ["<table>", f"<tr>{''.join(f'<th>{title}</th>' for title in columns.values())}</tr>"]
    for record in records:
        cells = "".join(f"<td>{record.get(name)}</td>" for name in columns)
        attribute = ' class="selected"' if record["step"] == selected_step else ""
        parts.append(f"<tr{attribute}>{cells}</tr>")
    return format_page("Training history", _STYLE, "\n".join([*parts, "</table>"]))


def _format_chart(
    title: str, names: Mapping[str, str], records: Sequence[Record], selected_step: int | None
) -> str:
    """Draw a line for each key of `names`, whose values are the legend."""
    series = {
        name: [(r["step"] or 0, value) for r in records if (value := r.get(name)) is not None]
        for name in names
    }
    if not (values := [value for points in series.values() for _, value in points]):
        return ""
    x_ticks = _compute_ticks(0, records[-1]["step"] or 0)
    y_ticks = _compute_ticks(0 if "loss" in names else min(values), max(values))

    def get_x(step: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * step / x_ticks[-1], 1)

    def get_y(value: float) -> float:
        fraction = (value - y_ticks[0]) / (y_ticks[-1] - y_ticks[0])
        return round(_BOTTOM - (_BOTTOM - _TOP) * fraction, 1)

    shapes = [f'<text x="{(_LEFT + _RIGHT) // 2}" y="292" text-anchor="middle">Step</text>']
    for tick in x_ticks:
        shapes.append(f'<text x="{get_x(tick)}" y="273" text-anchor="middle">{tick:g}</text>')
    for tick, y in zip(y_ticks, map(get_y, y_ticks), strict=True):
        shapes.append(f'<path d="M{_LEFT} {y}H{_RIGHT}" stroke="#ddd"/>')
        shapes.append(f'<text x="{_LEFT - 8}" y="{y}" dy="4" text-anchor="end">{tick:g}</text>')
    if selected_step is not None:
        line = f"M{get_x(selected_step)} {_TOP}V{_BOTTOM}"
        shapes.append(f'<path d="{line}" stroke="#777" stroke-dasharray="4"/>')
    legend = [f"<b>{title}</b>"]
    for (name, points), color in zip(series.items(), _COLORS, strict=False):
        positions = [(get_x(step), get_y(value)) for step, value in points]
        line = " ".join(f"{x},{y}" for x, y in positions)
        shapes.append(f'<polyline points="{line}" fill="none" stroke="{color}" stroke-width="2"/>')
        shapes += [f'<circle cx="{x}" cy="{y}" r="3" fill="{color}"/>' for x, y in positions]
        if names[name]:
            legend.append(f'<span style="color: {color}">●</span>&nbsp;{names[name]}')
    chart = f'<svg viewBox="0 0 590 300" width="590" role="img" aria-label="{title}">'
    caption = f"<figcaption>{' '.join(legend)}</figcaption>"
    return "\n".join(["<figure>", chart, *shapes, "</svg>", caption, "</figure>"])


def _compute_ticks(low: float, high: float) -> list[float]:
    """Return at least two round numbers that enclose `low` and `high`."""
    if low == high:
        low, high = max(low - 1, 0), max(high, 1)
    min_spacing = (high - low) / _MAX_INTERVAL_COUNT
    magnitude = 10 ** math.floor(math.log10(min_spacing))
    spacing = next(
        (n * magnitude for n in (1, 2, 5) if n * magnitude >= min_spacing), magnitude * 10
    )
    return [i * spacing for i in range(math.floor(low / spacing), math.ceil(high / spacing) + 1)]
