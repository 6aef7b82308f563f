"""Rendering a spreadsheet cell's value as its number format displays it."""

import datetime
import re
from decimal import ROUND_HALF_UP, Decimal, localcontext

_TOKEN = re.compile(
    r'"[^"]*"|[\\_*].|\[[^\]]*\]|AM/PM|General|y+|m+|d+|h+|s+|[0#?.](?:[0#?.,]*[0#?])?|.', re.I
)
_LOCALE_DATE_FORMATS = ("mm-dd-yy", "m/d/yy h:mm")  # built in; their display depends on the locale
_DATE_DIRECTIVES = {"yyyy": "%Y", "yy": "%y", "mmmm": "%B", "mmm": "%b", "dddd": "%A", "ddd": "%a"}
_EXCEL_EPOCH = datetime.datetime(1899, 12, 30)


def format_plain(value: object) -> str:
    """Render a value in the General format, with dates in ISO 8601 order.

    value: The value of a cell.
    """
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def format_cell(value: object, number_format: str) -> str | None:
    """Render a value as a spreadsheet displays it.

    value: The value of a cell.
    number_format: Its Excel format code, such as `0.0%`.
    Returns None if the format depends on the locale, or has a condition, fraction or exponent.
    """
    if isinstance(value, (str, bool)) or number_format in ("General", "@"):
        return format_plain(value)
    if number_format in _LOCALE_DATE_FORMATS or re.search(r"\[([<>=]|\$-F|\$-x)", number_format):
        return None
    sections = [_TOKEN.findall(section) for section in number_format.split(";")]
    if isinstance(value, (int, float)):
        index = 1 if value < 0 else 2 if value == 0 else 0
        sign = "-" if value < 0 and len(sections) == 1 else ""
        text = _format_number(abs(value), sections[index if index < len(sections) else 0])
        return text and sign + text.strip()
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(_EXCEL_EPOCH, value)
    elif isinstance(value, datetime.timedelta):
        value = _EXCEL_EPOCH + value
    return _format_date(value, sections[0]) if isinstance(value, datetime.datetime) else None


def _format_literal(token: str) -> str:
    """Padding and colors display no text. `[$€-407]` displays its currency symbol."""
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    return "" if token[0] in "[_*" else token.removeprefix("\\").strip('"')


def _format_number(value: float, tokens: list[str]) -> str | None:
    indices = [i for i, token in enumerate(tokens) if token[-1] in "0#?" and token[0] in "0#?."]
    if {"E", "e", "/", ","} & set(tokens) or not value < 1e30:
        return None
    parts = [format_plain(value) if t.lower() == "general" else _format_literal(t) for t in tokens]
    integer_mask, _, decimal_mask = "".join(tokens[i] for i in indices).partition(".")
    with localcontext(rounding=ROUND_HALF_UP):
        number = Decimal(format_plain(value)) * 100 ** tokens.count("%")
        grouping = "," if "," in integer_mask else ""
        integer, _, decimals = f"{number:{grouping}.{len(decimal_mask)}f}".partition(".")
    decimals = decimals.rstrip("0").ljust(decimal_mask.count("0"), "0")
    digits = integer.lstrip("0").zfill(integer_mask.count("0")) + ("." + decimals).rstrip(".")
    for i in reversed(indices):  # a mask such as 000-0000 is filled from the right
        start = 0 if i == indices[0] else -len(tokens[i])
        digits, parts[i] = digits[:start], digits[start:]
    return "".join(parts)


def _format_date(value: datetime.datetime, tokens: list[str]) -> str | None:
    codes = [token.lower() for token in tokens]
    if any(re.fullmatch(r"\.0+|\[[ms]+\]|y|yyy|m{5,}|[abeg]", code) for code in codes):
        return None
    units = "".join(code.strip("[")[0] if code.strip("[]").isalpha() else " " for code in codes)
    hour = (value.hour - 1) % 12 + 1 if "am/pm" in codes else value.hour
    numbers = {"d": value.day, "m": value.month, "h": hour, "s": value.second}
    parts = list(map(_format_literal, tokens))
    for i, code in enumerate(codes):
        is_minute = units[:i].rstrip().endswith("h") or units[i + 1 :].lstrip().startswith("s")
        if code in _DATE_DIRECTIVES or code == "am/pm":
            parts[i] = value.strftime(_DATE_DIRECTIVES.get(code, "%p"))
        elif code in ("[h]", "[hh]"):
            parts[i] = f"{(value - _EXCEL_EPOCH) // datetime.timedelta(hours=1):0{len(code) - 2}}"
        elif code[0] in numbers:
            number = value.minute if code[0] == "m" and is_minute else numbers[code[0]]
            parts[i] = f"{number:0{len(code)}}"
    return "".join(parts).strip()
