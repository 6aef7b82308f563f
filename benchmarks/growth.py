"""Measure how the time of each public call grows when a Doc has ten times as many tokens.

python -m benchmarks.growth --tokens 1000
"""

import gc
import time
from collections.abc import Callable

import spacy
import typer
from spacy.tokens import Doc, Span
from spacy.training import Example

from spacy_neuralchunk.display import picture
from spacy_neuralchunk.phrases import key_phrases, verb_groups

from .pages import format_table

MAX_GROWTH = 15
CLAUSES = "The chef's special wasn't good, but we stayed because the view from Oslo was lovely"
TEXTS = {"sentences": f"{CLAUSES}. ", "one long sentence": f"{CLAUSES} and "}
TOKENS_PER_UNIT = 19


def split_into_units(doc: Doc) -> list[Span]:
    return [doc[i : i + TOKENS_PER_UNIT] for i in range(0, len(doc), TOKENS_PER_UNIT)]


def make_pipeline(factory: str = "neural_chunker", **config: object) -> spacy.Language:
    nlp = spacy.blank("en")
    nlp.add_pipe(factory, config=config)
    return nlp


def read_spans_after_merge(doc: Doc) -> object:
    with doc.retokenize() as retokenizer:
        retokenizer.merge(doc[:2])
    return list(doc.spans["chunks"]), list(doc.spans["clauses"])


def build_calls(nlp: spacy.Language) -> dict[str, Callable[[Doc], object]]:
    """Return the calls to time, by name. Each takes a Doc that `nlp` has just annotated."""
    chunker, fixed_span_nlp = nlp.get_pipe("neural_chunker"), make_pipeline(fixed_spans_key="fixed")
    return {
        "neural_chunker": chunker,
        "clause_finder": nlp.get_pipe("clause_finder"),
        "set_ents": make_pipeline(set_ents=True),
        "fixed_spans_key": fixed_span_nlp,
        "merge_chunks": make_pipeline("merge_chunks"),
        "reading after a merge": read_spans_after_merge,
        "chunk_iob": lambda doc: [token._.chunk_iob for token in doc],
        "chunk_score": lambda doc: [span._.chunk_score for span in doc.spans["chunks"]],
        "clause_depth, _parent, _score": lambda doc: [
            (s._.clause_depth, s._.clause_parent, s._.clause_score) for s in doc.spans["clauses"]
        ],
        "doc.noun_chunks": lambda doc: list(doc.noun_chunks),
        "span.noun_chunks, each sentence": lambda doc: [
            list(s.noun_chunks) for s in split_into_units(doc)
        ],
        "key_phrases": key_phrases,
        "verb_groups": verb_groups,
        "picture": picture,
        "n_best, each sentence": lambda doc: [
            fixed_span_nlp.get_pipe("neural_chunker").n_best(span, 2)
            for span in split_into_units(doc)
        ],
        "score": lambda doc: [pipe.score([Example(doc, doc)]) for _, pipe in nlp.pipeline],
    }


def time_call(call: Callable[[Doc], object], nlp: spacy.Language, text: str, runs: int) -> float:
    times = []
    for _ in range(runs):
        doc = nlp(text)
        doc.spans["fixed"] = [
            Span(doc, unit.start, unit.start + 2, "X") for unit in split_into_units(doc)
        ]
        gc.disable()
        start = time.process_time()
        call(doc)
        times.append(time.process_time() - start)
        gc.enable()
    return min(times)


def main(tokens: int = 1000, runs: int = 3, only: str = "") -> None:
    nlp = make_pipeline(noun_chunks=True)
    nlp.add_pipe("clause_finder")
    rows, n_units = [], tokens // TOKENS_PER_UNIT
    for name, call in build_calls(nlp).items():
        if only in name:
            row = [name]
            for unit in TEXTS.values():
                short, long = (time_call(call, nlp, unit * n_units * n, runs) for n in (1, 10))
                row.append(f"{long / short:.1f}x ({1000 * long:.0f} ms)")
            rows.append(row)
    print(format_table(["Call", *TEXTS], rows))
    print(f"\nFrom {tokens} to {10 * tokens} tokens. The target is at most {MAX_GROWTH}x.")


if __name__ == "__main__":
    typer.run(main)
