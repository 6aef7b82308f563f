"""Measure the phrase functions: their pass rate on short, difficult texts, and their cost.

python -m benchmarks.phrases
python -m benchmarks.phrases --cost --data assets
"""

import gc
import json
import re
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import spacy
import typer
from spacy.language import Language
from spacy.tokens import Doc

from spacy_neuralchunk.phrases import extract_opinions, extract_terms, key_phrases, verb_groups

from . import pages, texts
from .caches import clear_process_cache
from .machine import describe_processor

SAMPLES = pages.ROOT / "tests" / "samples"
CASES, ANALYSES = SAMPLES / "phrases.jsonl", SAMPLES / "analyses.jsonl"
WORD_COUNT = 25_000
FUNCTIONS: dict[str, Callable[[list[Doc]], object]] = {
    "key_phrases": lambda docs: [len(key_phrases(doc)) for doc in docs],
    "verb_groups": lambda docs: [len(verb_groups(doc)) for doc in docs],
    "extract_opinions": lambda docs: [len(extract_opinions(doc)) for doc in docs],
    "extract_terms": extract_terms,
}


def format_roles(doc: Doc) -> Iterator[str]:
    """Yield `verb | field | value` for each field, and again with `*` for the verb."""
    for group in verb_groups(doc):
        fields = group.to_dict()
        for name, value in fields.items():
            text = " ; ".join(value) if isinstance(value, list) else value
            yield from (f"{verb} | {name} | {text or None}" for verb in ["*", *fields["verbs"]])


VIEWS: dict[str, Callable[[Doc], Iterable[object]]] = {
    "chunks": lambda doc: (f"{span.label_} {span.text}" for span in doc.spans["chunks"]),
    "noun_chunks": lambda doc: doc.noun_chunks,
    "clauses_flat": lambda doc: doc.spans["clauses_flat"],
    "sentences": lambda doc: (sentence.text.strip() for sentence in doc.sents),
    "lemmas": lambda doc: (f"{token.text} {token.lemma_}" for token in doc),
    "key_phrases": key_phrases,
    "key_phrase_words": lambda doc: re.findall(r"\w+", " ".join(map(str, key_phrases(doc)))),
    "verb_groups": verb_groups,
    "heads": lambda doc: (phrase.head for phrase in key_phrases(doc)),
    "negated": lambda doc: (g.verb for g in verb_groups(doc) if g.negation is not None),
    "statements": lambda doc: (
        f"{g.subject} | {g.text} | {g.object or g.complement}" for g in verb_groups(doc)
    ),
    "roles": format_roles,
    "opinions": lambda doc: (
        f"{item.aspect.text} | {'not ' * item.is_negated}{token.text}"
        for item in extract_opinions(doc)
        for token in item.opinion
    ),
}


def run_cases(path: Path = CASES, nlp: Language | None = None) -> tuple[int, list[str]]:
    """Return the number of cases in the JSON Lines file `path`, and a message for each failure.

    A case passes if the view `call` of its `text` has all of `expected` and none of `forbidden`.
    `nlp` defaults to both bundled components, with spaCy's tokenizer.
    """
    if nlp is None:
        nlp = spacy.blank("en")
        nlp.add_pipe("neural_chunker", config={"noun_chunks": True})
        nlp.add_pipe("clause_finder")
    cases, failures = list(map(json.loads, path.read_text("utf-8").splitlines())), []
    for case in cases:
        doc = nlp(case["text"])
        predicted = set(map(str, VIEWS[case["call"]](doc)))
        missing = sorted(set(case["expected"]) - predicted)
        forbidden = sorted(predicted.intersection(case.get("forbidden", ())))
        if missing or forbidden:
            failures.append(f"{case['kind']}: {case['text']!r} lacks {missing}, has {forbidden}")
    return len(cases), failures


def report_cases(path: Path, nlp: Language | None = None) -> str:
    """Print the failures of `run_cases(path, nlp)`, and return a summary."""
    n_cases, failures = run_cases(path, nlp)
    print(*failures, sep="\n")
    return f"{n_cases - len(failures)} of {n_cases} cases pass."


def time_functions(inputs: list[str], n_runs: int) -> dict[str, float]:
    """Return the minimum CPU time of a newly loaded pipeline on `inputs`, and of each function."""
    seconds = dict.fromkeys(["pipeline", *FUNCTIONS], float("inf"))
    for name in [*FUNCTIONS] * n_runs:
        clear_process_cache()
        nlp = spacy.load("spacy_neuralchunk")
        FUNCTIONS[name]([nlp("It is ready.")])
        gc.collect()
        gc.freeze()  # Otherwise a full collection of the modules lands in an arbitrary call.
        start = time.process_time()
        docs = list(nlp.pipe(inputs))
        middle = time.process_time()
        FUNCTIONS[name](docs)
        seconds[name] = min(seconds[name], time.process_time() - middle)
        seconds["pipeline"] = min(seconds["pipeline"], middle - start)
        gc.unfreeze()
    return seconds


def measure_cost(data: Path, n_runs: int) -> str:
    """Return a table of each function's time on the news in `data`, and of its growth."""
    long = texts.limit_words(texts.load_news(data), WORD_COUNT)
    layouts = [
        [time_functions(split(inputs), n_runs) for inputs in (long[::10], long)]
        for split in (list, lambda inputs: ["\n\n".join(inputs)])
    ]
    growth = sum(map(len, long)) / sum(map(len, long[::10]))
    rows = [
        [f"`{name}`"]
        + [f"{after[name] / after['pipeline']:.0%}" for _, after in layouts]
        + [f"{after[name] / before[name] * 10 / growth:.1f}x" for before, after in layouts]
        for name in FUNCTIONS
    ]
    header = [
        f"{kind}, {layout}" for kind in ("Time", "Growth") for layout in ("paragraphs", "one Doc")
    ]
    return (
        f"{pages.format_table(['Function', *header], rows)}\n\nMeasured on: {describe_processor()}."
    )


def main(
    file: Path | None = None, cost: bool = False, data: Path = Path("assets"), runs: int = 2
) -> None:
    """With --file, print the pass rate of those cases without updating the docs."""
    if file:
        print(report_cases(file))
        return
    if cost:
        pages.publish_block("phrases.md", "cost", measure_cost(data, runs))
    else:
        nlp = spacy.load("spacy_neuralchunk")
        pages.publish_block("accuracy.md", "phrases", report_cases(CASES))
        pages.publish_block("phrases.md", "analyses", report_cases(ANALYSES, nlp))


if __name__ == "__main__":
    typer.run(main)
