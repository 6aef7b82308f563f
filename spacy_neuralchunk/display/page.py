"""The frame of a self-contained HTML report, and the escaping of its text."""

from html import escape

_CONTROL_PICTURES = {code: chr(0x2400 + code) for code in range(0x20)} | {0x7F: "␡"}
_CONTROL_PICTURES |= dict.fromkeys(range(0x80, 0xA0), "�")
_TEMPLATE = """<!DOCTYPE html>
<html>
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font: 16px system-ui, sans-serif; margin: 2rem; color: #111; background: #fff }}
table {{ border-collapse: collapse }}
th, td {{ padding: 0.4em 0.8em; border-bottom: 1px solid #ddd }}
{style}</style>
</head>
<body>
<h1>{title}</h1>
{body}
</body>
</html>
"""


def escape_html(text: str) -> str:
    """Escape the markup in `text`, and replace each control character by a visible symbol."""
    return escape(text).translate(_CONTROL_PICTURES)


def format_page(title: str, style: str, body: str) -> str:
    """Return an HTML document that loads no resource and runs no script.

    title: The heading, as plain text.
    style: CSS rules.
    body: An HTML fragment.
    """
    return _TEMPLATE.format(title=escape_html(title), style=style, body=body)
