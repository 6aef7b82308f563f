"""What the recipe that produced a Prodigy record implies about its annotation."""

from .json_text import Fields

_COMPLETE_VIEWS = ("blocks", "pages", "relations", "review")  # and every view named *_manual


def is_partial(fields: Fields, spans: list[object]) -> bool:
    """Whether the annotator only accepted or rejected suggestions, and could not add spans.

    fields: The record.
    spans: The items of its span field.
    """
    if fields.get("_is_binary"):
        return True
    if view := _get_view(fields):
        return not (view in _COMPLETE_VIEWS or "manual" in view)
    # Before version 1.8 a record has no view, and only manual recipes set `token_start`.
    return not fields.get("no_missing") and any(
        span.get("answer") or "answer" in fields and span.keys() & {"rank", "priority"}
        for span in spans
        if isinstance(span, dict) and span.get("token_start") is None
    )


def is_accepted(span: object) -> bool:
    """Whether a span has the answer `accept`, or no answer.

    span: An item of a record's span field.
    """
    return not isinstance(span, dict) or span.get("answer") in ("accept", None)


def _get_view(fields: Fields) -> str:
    """Return the view ID. For a review, return that of the reviewed annotations."""
    match fields:
        case {"_view_id": "review", "view_id": str(view)} if view != "review":
            return view
        case {"_view_id": "review", "versions": [dict(version), *_]}:
            return _get_view(version) or "review"
    return str(fields.get("_view_id") or "")


def get_choices(fields: Fields) -> list[object]:
    """Return the IDs of the options selected in a `choice` view, or the texts of numeric ones.

    fields: The record.
    """
    if not isinstance(selected := fields.get("accept"), list):
        return []
    if not isinstance(options := fields.get("options"), list):
        return selected
    return [
        option["id"] if isinstance(option["id"], str) else option.get("text", option["id"])
        for option in options
        if isinstance(option, dict) and "id" in option and option["id"] in selected
    ]
