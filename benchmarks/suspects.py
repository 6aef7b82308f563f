"""Measure how many randomly relabelled spans or intents `neuralchunk check --suspects` finds.

It relabels 5% of a training set's annotations, and counts them in a list of that length.
"""

import json
import random
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer
from spacy.tokens import Doc, Span

from spacy_neuralchunk.corpus.docs import save_docs
from spacy_neuralchunk.spans.alignment import get_intent
from spacy_neuralchunk.spans.chunks import CHUNKS_KEY

from . import corpora
from .machine import describe_processor

RELABELLED_FRACTION = 0.05

Change = tuple[int, int | None]  # a Doc's number, and a span's character offset or None


def relabel_spans(docs: list[Doc], rng: random.Random) -> set[Change]:
    """Give a random sample of the spans of `docs` another label each, and return the sample."""
    groups = [list(doc.spans[CHUNKS_KEY]) for doc in docs]
    labels = sorted({span.label_ for group in groups for span in group})
    indices = [(i, j) for i, group in enumerate(groups) for j in range(len(group))]
    sample = rng.sample(indices, round(RELABELLED_FRACTION * len(indices)))
    for i, j in sample:
        span = groups[i][j]
        label = rng.choice([label for label in labels if label != span.label_])
        groups[i][j] = Span(docs[i], span.start, span.end, label)
        docs[i].spans[CHUNKS_KEY] = groups[i]
    return {(i + 1, groups[i][j].start_char) for i, j in sample}


def relabel_intents(docs: list[Doc], rng: random.Random) -> set[Change]:
    """Give a random sample of `docs` another intent each, and return the sample."""
    intents = sorted(set(filter(None, map(get_intent, docs))))
    sample = rng.sample(range(len(docs)), round(RELABELLED_FRACTION * len(docs)))
    for i in sample:
        new_intent = rng.choice([name for name in intents if name != get_intent(docs[i])])
        docs[i].cats = {name: float(name == new_intent) for name in intents}
    return {(i + 1, None) for i in sample}


def list_suspects(docs: list[Doc], lang: str, count: int, only: str | None) -> list[dict]:
    """Run the command on `docs` with `--top count` and any `--only`, and return its entries."""
    with tempfile.TemporaryDirectory() as name:
        save_docs(docs, path := Path(name, "corpus.spacy"))
        arguments = ["check", path, "--lang", lang, "--suspects", "--top", str(count), "--json"]
        arguments += ["--only", only] if only else []
        command = [sys.executable, "-m", "spacy_neuralchunk", *arguments]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return json.loads(output)["suspects"]


def get_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_recall(
    names: Annotated[list[str], typer.Argument(help=", ".join(corpora.FILES))],
    data: Path = Path("assets"),
    intents: Annotated[bool, typer.Option(help="Relabel intents instead of spans.")] = False,
    only: Annotated[str | None, typer.Option(help="The command's --only.")] = None,
    seed: int = 0,
) -> None:
    """Print the recall and the CPU time on each corpus."""
    print(describe_processor())
    for name in names:
        docs, _ = corpora.load_corpus(data, name)
        changes = (relabel_intents if intents else relabel_spans)(docs, random.Random(seed))
        start, listed = get_child_cpu_seconds(), set()
        for entry in list_suspects(docs, corpora.get_language(name), len(changes), only):
            offsets = (
                [None] if "gold_intent" in entry else [s["start"] for s in entry["gold_spans"]]
            )
            listed |= {(entry["line"], offset) for offset in offsets}
        count, seconds = len(changes & listed), get_child_cpu_seconds() - start
        result = f"{count} of {len(changes)} ({count / len(changes):.1%})"
        print(f"{name}: {result} in {seconds:.0f} CPU seconds", flush=True)


if __name__ == "__main__":
    typer.run(measure_recall)
