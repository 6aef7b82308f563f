"""Count the chunks that change when prose is hard-wrapped.

python -m benchmarks.wrapping --data assets
"""

import lzma
import random
import textwrap
from itertools import accumulate
from pathlib import Path

import spacy
import typer
from spacy.tokens import Doc

from .pages import format_table

SOURCES = ("wikinews", "slate", "sotu", "berlitz", "biomed_oanc", "legal_terms", "reviews_cebab")
WIDTHS = (30, 40, 60, 72, 100, 200)


def sample_paragraphs(data: Path, n_per_source: int, seed: int) -> list[str]:
    sample = []
    for name in SOURCES:
        with lzma.open(data / "unlabelled" / f"{name}.txt.xz", "rt", encoding="utf-8") as file:
            sample += random.Random(seed).sample(file.readlines(3_000_000), n_per_source)
    return [" ".join(text.split()) for text in sample]


def get_span_offsets(doc: Doc) -> set[tuple[int, int, str]]:
    """Return each chunk's offsets, counted in non-whitespace characters, and its label."""
    offsets = [0, *accumulate(0 if token.is_space else len(token) for token in doc)]
    return {(offsets[span.start], offsets[span.end], span.label_) for span in doc.spans["chunks"]}


def main(data: Path = Path("assets"), n_per_source: int = 150, seed: int = 0) -> None:
    nlp = spacy.blank("en")
    nlp.add_pipe("neural_chunker")
    texts = sample_paragraphs(data, n_per_source, seed)
    unwrapped = list(map(get_span_offsets, nlp.pipe(texts)))
    total = sum(map(len, unwrapped))

    def measure_change_rate(width: int, at_hyphens: bool) -> str:
        wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=at_hyphens)
        wrapped = map(get_span_offsets, nlp.pipe(map(wrapper.fill, texts)))
        return (
            f"{1000 * sum(len(a - b) for a, b in zip(unwrapped, wrapped, strict=True)) / total:.2f}"
        )

    rows = [
        (width, measure_change_rate(width, False), measure_change_rate(width, True))
        for width in WIDTHS
    ]
    print(format_table(["Width", "Wrapped at spaces", "At hyphens too"], rows))
    print(f"\nChanged chunks per 1,000, of {total} in {len(texts)} paragraphs.")


if __name__ == "__main__":
    typer.run(main)
