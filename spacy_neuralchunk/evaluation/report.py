"""Evaluation reports, as JSON data and as text. Precision, recall and F1 are percentages."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

from ..spans.notation import escape_text, format_column_lines, format_span_column
from . import metrics
from .comparison import Comparison
from .confidence import THRESHOLDS, ConfidenceMetrics
from .error_analysis import ERROR_TYPES, WRONG_INTENT, WRONG_LABEL, PredictionError
from .error_entries import ErrorEntry, ErrorScorer, format_entries, list_error_entries
from .intents import IntentMetrics

Report = dict[str, Any]  # a JSON object, whose keys docs/commands.md lists
_MAX_LISTED = 10
_TABLE_HEADER = "  precision  recall      F1    gold   found"
_TABLE_ROW = "  {precision:9.2f}  {recall:6.2f}  {f1:6.2f}  {gold:6}  {predicted:6}"
_SPAN_SUMMARY = (
    "Precision {precision:.2f}, recall {recall:.2f}, F1 {f1:.2f} (95% interval "
    "{f1_interval[0]:.1f} to {f1_interval[1]:.1f}, from {gold} spans in {texts} texts)\n"
    "Segment F1 {segment_f1:.2f}, calibration error {calibration_error:.4f}"
)
_INTENT_SUMMARY = (
    "Intent accuracy {intent_accuracy:.2f} (from {intent_texts} texts), calibration error "
    "{intent_calibration_error:.4f}\nWholly right, in intent and every slot: {wholly_right:.2f}%"
)


def build_report(comparisons: Sequence[Comparison], *, nested: bool) -> Report:
    """Compute the span metrics, and the intent metrics if there are intents.

    comparisons: The examples to score.
    nested: Whether to report clause starts and ends instead of span lengths.
    """
    confidence = ConfidenceMetrics(comparisons)
    report: Report = {
        **_build_row(metrics.count_spans(comparisons)),
        "f1_interval": list(map(_round_percent, metrics.compute_f1_interval(comparisons))),
        "segment_f1": _round_percent(metrics.count_segments(comparisons).f1),
        "calibration_error": round(confidence.compute_calibration_error(), 4),
        "texts": len(comparisons),
        "unscored": sum(comparison.n_unscored for comparison in comparisons),
        "by_label": _build_rows(metrics.count_by_label(comparisons)),
    }
    if nested:
        report["starts"] = _build_row(metrics.count_edges(comparisons, "start"))
        report["ends"] = _build_row(metrics.count_edges(comparisons, "end"))
    else:
        for name, labelled in (("by_length", True), ("segments_by_length", False)):
            report[name] = _build_rows(metrics.count_by_length(comparisons, labelled=labelled))
    report["by_threshold"] = _build_rows({str(t): confidence.count_above(t) for t in THRESHOLDS})
    if (intents := IntentMetrics(comparisons)).scored:
        report["intent_accuracy"] = _round_percent(intents.accuracy)
        report["wholly_right"] = _round_percent(intents.exact_match)
        report["intent_calibration_error"] = round(intents.compute_calibration_error(), 4)
        report["intent_texts"] = len(intents.scored)
        report["by_intent"] = _build_rows(intents.count_by_intent())
        report["intent_confusions"] = _list_confusions(intents.count_confusions())
        report["intents_by_threshold"] = {
            str(t): _build_row(intents.count_above(t)) | {"unseen": intents.count_unseen(t).total()}
            for t in THRESHOLDS
        }
        report["unseen_intents"] = dict(intents.count_unseen().most_common())
    return report


def _round_percent(fraction: float) -> float:
    return round(100 * fraction, 2)


def _list_confusions(confusions: Counter[tuple[str, str]]) -> list[dict[str, object]]:
    top = confusions.most_common(_MAX_LISTED)
    return [{"gold": gold, "predicted": predicted, "count": n} for (gold, predicted), n in top]


def _build_row(counts: metrics.Counts) -> dict[str, float]:
    rates = {name: _round_percent(getattr(counts, name)) for name in ("precision", "recall", "f1")}
    return {**rates, **vars(counts)}


def _build_rows(counts_by_name: dict[str, metrics.Counts]) -> dict[str, dict[str, float]]:
    return {name: _build_row(counts) for name, counts in counts_by_name.items()}


def build_error_report(
    comparisons: Sequence[Comparison],
    score_error: ErrorScorer = PredictionError.get_score,
    *,
    nested: bool,
) -> Report:
    """List the span and intent errors by descending score, and the most frequent label confusions.

    comparisons: The examples to analyze.
    score_error: Returns the score of an error.
    nested: Whether the spans may nest.
    """
    entries = list_error_entries(comparisons, score_error, nested=nested)
    confusions = Counter(
        (entry["gold_spans"][0]["label"], entry["predicted_spans"][0]["label"])
        for entry in entries
        if entry["kind"] == WRONG_LABEL
    )
    return {"errors": entries, "confusions": _list_confusions(confusions)}


def format_report(report: Report) -> str:
    """Format a report as text.

    report: The result of `build_report`, optionally merged with that of `build_error_report`.
    """
    lines = []
    for error_type, entries in group_errors(report).items():
        lines += [f"{error_type.capitalize()}: {len(entries)}", *format_entries(entries)]
    return "\n".join([*lines, *[""] * bool(lines), format_tables(report)])


def group_errors(report: Report) -> dict[str, list[ErrorEntry]]:
    """Return the errors of `report` by type, starting with the type of the highest-scoring one."""
    if "errors" not in report:
        return {}
    types = [name for name in ERROR_TYPES if name != WRONG_INTENT or "by_intent" in report]
    types = list(dict.fromkeys([*(entry["kind"] for entry in report["errors"]), *types]))
    return {name: [entry for entry in report["errors"] if entry["kind"] == name] for name in types}


def format_tables(report: Report) -> str:
    """Format all of `report` as text, except its list of errors."""
    sections = _format_confusions("confusions", report.get("confusions", []))
    if report["gold"] or report["predicted"] or "by_intent" not in report:
        sections += _format_span_sections(report)
    if "by_intent" in report:
        sections += _format_intent_sections(report)
    return "\n\n".join(sections)


def _format_intent_sections(report: Report) -> list[str]:
    summary, rows = _INTENT_SUMMARY.format_map(report), report["intents_by_threshold"]
    thresholds = _format_table("intent score at least", rows)
    if unseen := report["unseen_intents"]:
        cells = ["unseen", *(row["unseen"] for row in rows.values())]
        pairs = zip(thresholds.split("\n"), cells, strict=True)
        thresholds = "\n".join(f"{line}  {cell:>6}" for line, cell in pairs)
        summary += (
            f"\n{sum(unseen.values())} text(s) have an intent that the model never saw, and count "
            f"as errors: {format_counts(unseen)}."
        )
    confusions = _format_confusions("intent confusions", report["intent_confusions"])
    return [_format_table("intent", report["by_intent"]), *confusions, thresholds, summary]


def format_counts(counts: Mapping[str, int]) -> str:
    """Format the most frequent names of `counts` as `greet (3), leave (1)`."""
    items = [f"{name} ({n})" for name, n in Counter(counts).most_common(_MAX_LISTED)]
    remainder = f" and {len(counts) - len(items)} more" if len(counts) > len(items) else ""
    return escape_text(", ".join(items)) + remainder


def _format_span_sections(report: Report) -> list[str]:
    sections = [_format_table("label", report["by_label"])]
    if "starts" in report:
        parts = {"starts": report["starts"], "ends": report["ends"], "whole clauses": report}
        sections.append(_format_table("part", parts))
    else:
        sections.append(_format_table("length", report["by_length"]))
    summary = _SPAN_SUMMARY.format_map(report)
    if report["unscored"]:
        summary += f"\n{report['unscored']} gold span(s) cut a token, and were not scored."
    return [*sections, _format_table("score at least", report["by_threshold"]), summary]


def _format_table(title: str, rows: Mapping[str, Mapping[str, float]]) -> str:
    lines = [(title, _TABLE_HEADER)]
    lines += [(escape_text(name), _TABLE_ROW.format_map(row)) for name, row in rows.items()]
    width = max(len(name) for name, _ in lines)
    return "\n".join(name.ljust(width) + cells for name, cells in lines)


def _format_confusions(title: str, confusions: list[dict[str, object]]) -> list[str]:
    """Return a list of one section, or an empty list if there are no confusions."""
    lines = [escape_text("{count:6}  {gold} -> {predicted}".format_map(row)) for row in confusions]
    return ["\n".join([f"Commonest {title} (gold -> found)", *lines])] if lines else []


def format_predictions(comparison: Comparison, *, nested: bool) -> str:
    """Format `word gold predicted` lines for conlleval. Unknown tokens are O in both columns.

    comparison: One example's spans.
    nested: Whether to write brackets instead of IOB tags.
    """
    doc = comparison.doc
    sides = (comparison.unreachable + comparison.gold, comparison.predicted)
    columns = [format_span_column(spans, len(doc), nested=nested) for spans in sides]
    is_word = [not token.is_space for token in doc]
    words = [token.text for token in compress(doc, is_word)]
    return format_column_lines(words, [list(compress(column, is_word)) for column in columns], " ")
