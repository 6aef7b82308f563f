"""Extraction of the prose of an HTML page."""

import re
from html.parser import HTMLParser

_HIDDEN_TAG = re.compile("iframe|math|nav|noscript|pre|script|select|style|svg|template|textarea")
_BLOCK_TAG = re.compile(
    "address|article|aside|blockquote|body|button|caption|d[dlt]|details|div|fieldset|figcaption|"
    "figure|footer|form|h[1-6r]|header|legend|li|main|[ou]l|p|pre|section|summary|table|"
    "t[dhr]|title"
)


class HtmlTextParser(HTMLParser):
    """Collects the text of each block element, without scripts, navigation or code blocks.

    Inline code is put in backticks, as in Markdown.

    paragraphs: The texts of the blocks that have ended. The caller may remove them.
    """

    def __init__(self) -> None:
        super().__init__()
        self.paragraphs: list[str] = []
        self._lines: list[list[str]] = [[]]
        self._hidden_tag, self._hidden_depth = "", 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._handle_tag(tag)
        if tag == self._hidden_tag if self._hidden_depth else _HIDDEN_TAG.fullmatch(tag):
            self._hidden_tag, self._hidden_depth = tag, self._hidden_depth + 1
        elif tag == "br":
            self._lines.append([])

    def handle_endtag(self, tag: str) -> None:
        self._handle_tag(tag)
        if tag == self._hidden_tag and self._hidden_depth:
            self._hidden_depth -= 1

    def handle_data(self, data: str) -> None:
        if not self._hidden_depth:
            self._lines[-1].append(data)

    def close(self) -> None:
        super().close()
        self._end_paragraph()

    def _handle_tag(self, tag: str) -> None:
        if _BLOCK_TAG.fullmatch(tag):
            self._end_paragraph()
        elif tag == "code":
            self.handle_data("`")

    def _end_paragraph(self) -> None:
        lines = (" ".join("".join(parts).split()) for parts in self._lines)
        if text := "\n".join(filter(None, lines)):
            self.paragraphs.append(text)
        self._lines = [[]]
