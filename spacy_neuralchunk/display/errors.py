"""An evaluation report as an HTML page, with each error's gold spans beside the predicted ones."""

from collections.abc import Iterable, Sequence

from ..evaluation.error_entries import ErrorEntry, SpanEntry, find_context, format_location
from .html import get_label_color
from .page import escape_html, format_page

_STYLE = """table { width: 100%; table-layout: fixed; margin-bottom: 2rem }
th, td { text-align: left; vertical-align: top; overflow-wrap: anywhere }
th:nth-child(1) { width: 3em }
th:nth-child(2) { width: 22% }
td[dir] { line-height: 1.9; white-space: pre-wrap; text-align: start }
mark { padding: 0.15em 0.3em; border-radius: 4px }
mark b { font-size: 0.7em; margin-inline-start: 0.5em; user-select: none; unicode-bidi: isolate }
small, code { display: block; color: #555 }
"""
_HEADER = "<tr><th>Score</th><th>Location</th><th>Gold</th><th>Predicted</th></tr>"


def format_report_page(title: str, summary: str, errors: Iterable[ErrorEntry], tables: str) -> str:
    """Return a self-contained page.

    title: The heading.
    summary: A paragraph of plain text above the errors.
    errors: The errors, in the order in which they are shown.
    tables: Preformatted text below the errors.
    """
    parts = [f"<p>{escape_html(summary)}</p>"] if summary else []
    if rows := list(map(_format_row, errors)):
        parts += ["<table>", _HEADER, *rows, "</table>"]
    if tables:
        parts += ["<pre>", *map(escape_html, tables.split("\n")), "</pre>"]
    return format_page(title, _STYLE, "\n".join(parts))


def _format_row(error: ErrorEntry) -> str:
    location = f"{error['kind']}<small>{escape_html(format_location(error))}</small>"
    if "source_line" in error:
        location += f"<code>{escape_html(error['source_line'])}</code>"
    gold = _format_side(error, error["gold_spans"], error.get("gold_intent"))
    predicted = _format_side(error, error["predicted_spans"], error.get("predicted_intent"))
    return f"<tr><td>{error['score']:.3f}</td><td>{location}</td>{gold}{predicted}</tr>"


def _format_side(error: ErrorEntry, spans: Sequence[SpanEntry], intent: str | None) -> str:
    """Format a cell with the error's context, in which `spans` are highlighted."""
    text, (offset, stop) = error["text"], find_context(error)
    # At one offset, end tags come before start tags.
    tags = [(span["start"], 1, _format_start_tag(span["label"])) for span in spans]
    tags += [(span["end"], 0, f"<b>{escape_html(span['label'])}</b></mark>") for span in spans]
    parts = [f"{_format_start_tag(intent)}{escape_html(intent)}</mark> "] if intent else []
    parts.append("…" * (offset > 0))
    for tag_offset, _, tag in [*sorted(tags), (stop, 0, "…" * (stop < len(text)))]:
        parts += ["<br>".join(map(escape_html, text[offset:tag_offset].split("\n"))), tag]
        offset = tag_offset
    return f'<td dir="auto">{"".join(parts)}</td>'


def _format_start_tag(label: str) -> str:
    return f'<mark style="background: {get_label_color(label)}">'
