"""The raw text for speed benchmarks. None of it is in the bundled models' training data."""

import json
import lzma
from itertools import accumulate, takewhile
from pathlib import Path

import spacy

NEWS_SOURCES = ("wikinews", "ntrex")
WORDS_PER_SOURCE = 15_000
PARAGRAPHS_PER_DOCUMENT = 25
TEXT_TYPES = ("queries", "sentences", "documents")


def _read_paragraphs(data: Path, source: str) -> list[str]:
    with lzma.open(data / "unlabelled" / f"{source}.txt.xz", "rt", encoding="utf-8") as file:
        return file.read().splitlines()


def limit_words(texts: list[str], max_words: int) -> list[str]:
    totals = accumulate(len(text.split()) for text in texts)
    return texts[: len(list(takewhile(lambda total: total <= max_words, totals)))]


def load_news(data: Path) -> list[str]:
    """Return all paragraphs of `NEWS_SOURCES` from the assets directory `data`."""
    return [paragraph for source in NEWS_SOURCES for paragraph in _read_paragraphs(data, source)]


def load_texts(data: Path) -> dict[str, list[str]]:
    """Return the texts of each of `TEXT_TYPES` from the assets directory `data`."""
    utterances = (data / "assistants" / "hwu64.test.jsonl").read_text("utf-8").splitlines()
    paragraphs = []
    for source in NEWS_SOURCES:
        paragraphs += limit_words(_read_paragraphs(data, source), WORDS_PER_SOURCE)
    splitter = spacy.blank("en")
    splitter.add_pipe("sentencizer")
    step = PARAGRAPHS_PER_DOCUMENT
    return {
        "queries": [json.loads(line)["utt"] for line in utterances],
        "sentences": [sentence.text for doc in splitter.pipe(paragraphs) for sentence in doc.sents],
        "documents": [
            "\n\n".join(paragraphs[i : i + step]) for i in range(0, len(paragraphs), step)
        ],
    }
