"""Measure the bundled chunker on raw and lowercased text, for docs/models.md."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import typer
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example

from spacy_neuralchunk.corpus.reading import read_corpus
from spacy_neuralchunk.evaluation.comparison import compare_examples
from spacy_neuralchunk.evaluation.metrics import count_spans
from spacy_neuralchunk.pipeline.loading import load_pipeline
from spacy_neuralchunk.training.augmentation import variation

from . import corpora, pages
from .systems import load_bundled_pipeline

INFORMAL = Path(__file__).parents[1] / "tests" / "samples" / "informal.chunks"
SENTENCES_PER_DOCUMENT = 20


def retokenize_docs(nlp: Language, gold: list[Doc]) -> list[Doc]:
    return [variation.make_retokenized_example(nlp, doc).reference for doc in gold]


def join_sentences(gold: list[Doc]) -> list[Doc]:
    step = SENTENCES_PER_DOCUMENT
    return [Doc.from_docs(gold[i : i + step]) for i in range(0, len(gold), step)]


def compute_raw_f1(nlp: Language, gold: list[Doc]) -> float:
    """Return F1 by character offsets, with tokenization and sentence segmentation by `nlp`."""
    examples = list(map(Example, nlp.pipe(doc.text for doc in gold), gold))
    return 100 * count_spans(compare_examples(examples, "chunks", strict=True)).f1


def use_curly_quotes(text: str) -> str:
    pairs = zip(f" {text}", text, strict=False)
    quotes = {'"': "”“", "'": "’‘"}
    return "".join(quotes[c][before in ' (["'] if c in quotes else c for before, c in pairs)


def count_changes(nlp: Language, texts: list[str], transform: Callable[[str], str]) -> int:
    """Count the chunks that are predicted only with `transform`, or only without it."""

    def get_span_offsets(doc: Doc) -> set[tuple[int, int, str]]:
        return {(span.start_char, span.end_char, span.label_) for span in doc.spans["chunks"]}

    pairs = zip(nlp.pipe(texts), nlp.pipe(map(transform, texts)), strict=True)
    return sum(len(get_span_offsets(first) ^ get_span_offsets(second)) for first, second in pairs)


def compute_top_precision(nlp: Language, gold: list[Doc], fraction: float) -> float:
    docs = nlp.pipe(corpora.make_input_doc(nlp, doc) for doc in gold)
    comparisons = compare_examples(list(map(Example, docs, gold)), "chunks")
    scores = np.concatenate([comparison.scores for comparison in comparisons])
    is_correct = np.concatenate([comparison.is_correct for comparison in comparisons])
    return 100 * is_correct[np.argsort(-scores)[: round(fraction * len(scores))]].mean()


def measure_robustness(nlp: Language, gold: list[Doc]) -> dict[str, float]:
    raw_docs = retokenize_docs(nlp, gold)
    raw_lower_case = list(map(variation.convert_to_lower_case, raw_docs))
    return {
        "gold tokens": corpora.compute_f1(nlp, gold),
        "raw": compute_raw_f1(nlp, raw_docs),
        "joined": compute_raw_f1(nlp, join_sentences(raw_docs)),
        "lower case": corpora.compute_f1(nlp, list(map(variation.convert_to_lower_case, gold))),
        "raw, lower case": compute_raw_f1(nlp, raw_lower_case),
        "curly changes": count_changes(nlp, [doc.text for doc in raw_docs], use_curly_quotes),
        "top precision": compute_top_precision(nlp, gold, 0.8),
    }


def main(data: Path = Path("assets"), model: str | None = None, dev: bool = False) -> None:
    """With --model or --dev, print the results without updating the docs."""
    nlp = load_pipeline(model) if model else load_bundled_pipeline()
    gold = (corpora.load_train_and_dev if dev else corpora.load_corpus)(data, "conll2000")[1]
    results = measure_robustness(nlp, gold)
    titles = {
        "gold tokens": "Gold tokens and sentences",
        "raw": "Raw text",
        "joined": f"Raw text, {SENTENCES_PER_DOCUMENT} sentences per document",
        "lower case": "Gold tokens, lower case",
        "raw, lower case": "Raw text, lower case",
    }
    rows = [
        (title, f"{results[name]:.2f}", f"{results['gold tokens'] - results[name]:.2f}")
        for name, title in titles.items()
    ]
    text = (
        f"{pages.format_table(['CoNLL-2000', 'F1', 'F1 drop'], rows)}\n\n"
        f"Replacing straight quotes with curly ones changes {results['curly changes']} chunks. "
        f"The highest-scoring 80% of chunks have a precision of "
        f"{results['top precision']:.2f}%."
    )
    if not dev:
        informal = read_corpus(INFORMAL, nlp).docs
        text += (
            f"\nOn {len(informal)} questions, commands, headlines and fragments, as raw text, "
            f"F1 is {compute_raw_f1(nlp, retokenize_docs(nlp, informal)):.2f}."
        )
    if model or dev:
        print(text)
    else:
        pages.publish_block("models.md", "robustness", text)


if __name__ == "__main__":
    typer.run(main)
