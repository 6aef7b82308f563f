"""Measure how the bundled chunker's settings affect its output, for docs/accuracy.md."""

import argparse
import math
import random
from collections import Counter
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from unittest import mock

from spacy.tokens import Doc, Span

from spacy_neuralchunk.networks import model3

from . import corpora, pages, texts
from .systems import SYSTEMS, load_bundled_pipeline


def get_span_tuples(spans: Iterable[Span]) -> set[tuple[int, int, str]]:
    return {(span.start, span.end, span.label_) for span in spans}


def build_search_table(test: list[Doc]) -> str:
    titles = {
        "eager": "Eager torch, greedy",
        "chunker": "ONNX Runtime int8, greedy (the default)",
        "beam4": "ONNX Runtime int8, beam width 4",
        "beam8": "ONNX Runtime int8, beam width 8",
    }
    rows = [
        (title, f"{corpora.compute_f1(SYSTEMS[name].load(), test):.2f}")
        for name, title in titles.items()
    ]
    nlp = load_bundled_pipeline()
    chunker, ranks = nlp.get_pipe("neural_chunker"), []
    for gold in test:
        doc = corpora.make_input_doc(nlp, gold)
        predicted = [get_span_tuples(analysis.spans) for analysis in chunker.n_best(doc, 5)]
        expected = get_span_tuples(gold.spans["chunks"])
        ranks.append(predicted.index(expected) if expected in predicted else len(predicted))
    top_1, top_5 = (sum(rank < n for rank in ranks) / len(ranks) for n in (1, 5))
    return (
        f"{pages.format_table(['', 'Test F1'], rows)}\n\nThe gold analysis of a sentence is "
        f"the first result of `n_best` for {top_1:.1%} of the test sentences, "
        f"and is in the top five for {top_5:.1%}."
    )


def measure_batch_effects(sentences: list[str]) -> str:
    def predict_chunks(order: list[int], batch_size: int) -> set[tuple[int, int, int, str]]:
        docs = load_bundled_pipeline().pipe((sentences[i] for i in order), batch_size=batch_size)
        pairs = zip(order, docs, strict=True)
        return {(i, *span) for i, doc in pairs for span in get_span_tuples(doc.spans["chunks"])}

    order = list(range(len(sentences)))
    batched, unbatched = predict_chunks(order, 1000), predict_chunks(order, 1)
    shuffled = predict_chunks(random.Random(0).sample(order, len(order)), 37)
    return (
        f"Of {len(batched):,} chunks in news text, {len(batched - unbatched)} change "
        f"with a batch size of 1, and {len(batched - shuffled)} when the sentences are shuffled."
    )


def measure_skipping_effects(paragraphs: list[str]) -> str:
    def predict_chunks() -> set[tuple[int, int, int, str]]:
        docs = enumerate(load_bundled_pipeline().pipe(paragraphs))
        return {(i, *t) for i, doc in docs for t in get_span_tuples(doc.spans["chunks"])}

    predicted = predict_chunks()
    with mock.patch.object(model3, "DRAFT_LOGIT_THRESHOLD", math.inf):
        unskipped = predict_chunks()
    return (
        f"Of {len(unskipped):,} chunks in all of Wikinews and NTREX, {len(unskipped - predicted)} "
        f"change because the search skips the pointer where the draft is confident."
    )


def build_noun_chunk_table(sentences: list[str]) -> str:
    counts: Counter[str] = Counter()
    pipes = (SYSTEMS[name].load().pipe(sentences) for name in ("noun_chunks", "sm"))
    outcomes = {True: "with different boundaries", False: "with no counterpart"}
    for docs in zip(*pipes, strict=True):
        chunker, parser = ({(s.start_char, s.end_char) for s in doc.noun_chunks} for doc in docs)
        counts["Identical in both"] += len(chunker & parser)
        sides = {"`neural_chunker`": (chunker, parser), "`en_core_web_sm`": (parser, chunker)}
        for name, (spans, others) in sides.items():
            for start, end in spans - others:
                overlaps = any(other[0] < end and start < other[1] for other in others)
                counts[f"{name}, {outcomes[overlaps]}"] += 1
    titles = ["Identical in both", *map(", ".join, product(sides, outcomes.values()))]
    rows = [(title, f"{counts[title]:,}") for title in titles]
    return pages.format_table(["Noun chunks in news text", "Count"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("assets"))
    data = parser.parse_args().data
    sentences = texts.load_texts(data)["sentences"]
    _, test = corpora.load_corpus(data, "conll2000")
    pages.publish_block("accuracy.md", "search", build_search_table(test))
    pages.publish_block("accuracy.md", "batches", measure_batch_effects(sentences))
    pages.publish_block("accuracy.md", "skipping", measure_skipping_effects(texts.load_news(data)))
    pages.publish_block("accuracy.md", "noun-chunks", build_noun_chunk_table(sentences))


if __name__ == "__main__":
    main()
