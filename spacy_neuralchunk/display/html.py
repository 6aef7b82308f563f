"""HTML output: words with labelled underlines, in the style of displaCy's span view."""

from collections.abc import Sequence
from dataclasses import dataclass
from zlib import crc32

from spacy.tokens import Doc

from ..spans.chunks import find_parents
from ..spans.groups import is_predicted
from .page import escape_html
from .sentences import DisplaySentence, iterate_display_sentences

LOW_SCORE = 0.8  # a span that scores below this is striped

PAGE_START = """<!DOCTYPE html>
<html>
<head><meta charset="utf-8"><title>Chunks</title></head>
<body style="font: 16px system-ui, sans-serif; margin: 2rem; color: #111; background: #fff">
"""
PAGE_END = f"""<p style="color: #666; font-size: 0.8em">
A striped line and a question mark show a span that scores under {LOW_SCORE}.</p>
</body>
</html>
"""

_HUES = {"NP": 205, "VP": 20, "PP": 130, "ADJP": 50, "ADVP": 280, "SBAR": 330, "PRT": 170}
_WORD_TEMPLATE = (
    '<span style="display: inline-block; position: relative; padding-right: 0.35em; '
    'height: {}px; min-width: {:g}em">{}</span>'
)
_LINE_TEMPLATE = (
    '<span style="background: {}; top: {}px; height: 4px; left: -1px; right: -1px; '
    'position: absolute">{}</span>'
)
_LABEL_TEMPLATE = (
    '<span style="background: {}; z-index: 10; color: #000; top: -0.5em; padding: 2px 3px; '
    'position: absolute; font: bold 0.6em/1 system-ui, sans-serif; border-radius: 3px">{}</span>'
)
_INTENT_TEMPLATE = '<span style="margin-left: 1em; color: #555; font-style: italic">{}</span>'
_FIRST_LEVEL_TOP, _LEVEL_HEIGHT = 34, 20  # px
_LETTER_WIDTH = 0.5  # em


@dataclass(frozen=True)
class Picture:
    """A span visualization, which a notebook renders automatically.

    html: An HTML fragment.
    """

    html: str

    @property
    def page(self) -> str:
        """A complete HTML document."""
        return PAGE_START + self.html + PAGE_END

    def _repr_html_(self) -> str:
        return self.html


def picture(docs: Doc | Sequence[Doc], keys: Sequence[str] | None = None) -> Picture:
    """Render span groups as HTML.

    docs: One Doc or several.
    keys: The span groups to render. By default, those that this package's components wrote.
    """
    docs = [docs] if isinstance(docs, Doc) else docs
    if keys is None:
        keys = [key for doc in docs for key in doc.spans if is_predicted(key, doc.spans[key].attrs)]
    sentences = iterate_display_sentences(docs, list(dict.fromkeys(keys)))
    return Picture("".join(map(format_html, sentences)))


def format_html(sentence: DisplaySentence) -> str:
    """Format a `div` with one level of underlines per flat span group and per clause depth.

    sentence: The words and spans.
    """
    lines, widths, n_levels = [""] * len(sentence.words), [0.0] * len(sentence.words), 0
    for spans, scores, nested in sorted(sentence.layers, key=lambda layer: layer.nested):
        depths: list[int] = []
        for parent in find_parents(spans):
            depths.append(depths[parent] + 1 if parent >= 0 else 0)
        n_levels += max(depths, default=-1) + 1
        for (start, end, label), score, depth in zip(spans, scores, depths, strict=True):
            is_uncertain = score < LOW_SCORE
            background = _get_background(label, is_striped=is_uncertain, nested=nested)
            tag = _LABEL_TEMPLATE.format(background, escape_html(label) + "?" * is_uncertain)
            top = _FIRST_LEVEL_TOP + _LEVEL_HEIGHT * (n_levels - 1 - depth)
            widths[start] = max(widths[start], _LETTER_WIDTH * (len(label) + 2))
            for i in range(start, end):
                lines[i] += _LINE_TEMPLATE.format(background, top, tag if i == start else "")
    height = _FIRST_LEVEL_TOP + _LEVEL_HEIGHT * n_levels
    cells = zip(widths, map(escape_html, sentence.words), lines, strict=True)
    markup = "".join(_WORD_TEMPLATE.format(height, em, word + line) for em, word, line in cells)
    markup += _INTENT_TEMPLATE.format(escape_html(sentence.intent)) if sentence.intent else ""
    return f'<div style="margin-bottom: 1.5em; line-height: 2.5">{markup}</div>\n'


def get_label_color(label: str) -> str:
    """Return the CSS color of the spans that have `label`."""
    return f"hsl({_HUES.get(label, crc32(label.encode()) % 360)}, 75%, 75%)"


def _get_background(label: str, *, is_striped: bool, nested: bool) -> str:
    color = "hsl(0, 0%, 80%)" if nested and label == "S" else get_label_color(label)
    stripes = f"repeating-linear-gradient(120deg, {color} 0 4px, #f4f4f4 4px 7px)"
    return stripes if is_striped else color
