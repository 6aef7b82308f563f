"""Reading and writing the generated blocks of the docs."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
RUNS = ROOT / "training" / "benchmark"


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Format a Markdown table, with all columns but the first aligned right."""
    lines = [header, ["---"] + ["---:"] * (len(header) - 1), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def read_rows(page: str, name: str) -> dict[str, list[str]]:
    """Return the cells of the table in the block `name` of `page`, by row title."""
    text = (DOCS / page).read_text("utf-8")
    block = text.split(f"<!-- {name} -->")[1].split("<!-- end -->")[0]
    lines = [line[2:-2].split(" | ") for line in block.splitlines() if line.startswith("|")]
    return {title: cells for title, *cells in lines[2:]}


def publish_block(page: str, name: str, text: str) -> None:
    """Print `text`, and write it between `<!-- name -->` and `<!-- end -->` in `page`."""
    print(f"\n{text}")
    path, block = DOCS / page, f"<!-- {name} -->\n{text}\n<!-- end -->"
    pattern = re.compile(f"<!-- {name} -->.*?<!-- end -->", re.DOTALL)
    updated, n_blocks = pattern.subn(lambda _: block, path.read_text("utf-8"))
    if n_blocks != 1:
        raise LookupError(f"Expected one '<!-- {name} -->' block in {path}, found {n_blocks}.")
    path.write_text(updated, "utf-8")
