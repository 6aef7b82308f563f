"""Time every system, and write the tables and the plot of docs/speed.md."""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

import matplotlib.pyplot as plt

from . import corpora, pages, peers, texts
from .machine import describe_processor
from .systems import SYSTEMS

Results = dict[str, dict[str, float]]  # by system, then by measurement
Columns = dict[str, tuple[str, str]]  # for each heading, a measurement and its format string

PAGE = "speed.md"
BASELINES = ("crfsuite", "crfsuite-lean", "ner", "spancat")
CLAUSE_SYSTEMS = ("clauses", "parser")
INTEGER = "{:,.0f}"
LATENCY_COLUMNS = {
    "Median latency": ("latency_median", "{:.2f} ms"),
    "99th percentile": ("latency_p99", "{:.2f} ms"),
}
SENTENCE_COLUMNS = {
    "Docs": ("sentences_from_docs", INTEGER),
    "Strings": ("sentences_from_strings", INTEGER),
    **LATENCY_COLUMNS,
}
COLD_COLUMNS = {
    f"{text_type.capitalize()}, {source}": (f"{text_type}_from_{source.lower()}", INTEGER)
    for source in ("Docs", "strings")
    for text_type in texts.TEXT_TYPES
}
WARM_COLUMNS = {
    "Batch size": ("batch_size", INTEGER),
    "Strings": ("warm_from_strings", INTEGER),
    "Docs": ("warm_from_docs", INTEGER),
    "Docs, two threads": ("two_threads", INTEGER),
    "Docs, two processes": ("two_processes", INTEGER),
}
COST_COLUMNS = {
    **LATENCY_COLUMNS,
    "Load time": ("load_seconds", "{:.2f} s"),
    "Peak memory": ("peak_megabytes", "{:.0f} MB"),
}


def run_module(command: list[str], inputs: object) -> dict[str, float]:
    """Run `python -m command` with `inputs` on stdin, and return its stdout. Both are JSON."""
    print("Running", *command, file=sys.stderr)
    output = subprocess.check_output(
        [sys.executable, "-m", *command],
        input=json.dumps(inputs),
        text=True,
        env={**os.environ, "OMP_NUM_THREADS": "1"},
    )
    return json.loads(output)


def format_results(results: Results, names: Iterable[str], columns: Columns) -> str:
    """Format a table of `columns`, with one row for each system in `names`."""
    rows = []
    for name in names:
        cells = [template.format(results[name][key]) for key, template in columns.values()]
        rows.append([SYSTEMS[name].title, *cells])
    return pages.format_table(["", *columns], rows)


def publish_chunker_tables(results: Results) -> None:
    main_systems = [name for name, system in SYSTEMS.items() if system.is_main]
    other_systems = [name for name in SYSTEMS if name not in (*main_systems, *CLAUSE_SYSTEMS)]
    blocks = {
        "machine": f"Throughput and latency were measured on: {describe_processor()}.",
        "first-pass": format_results(results, main_systems, COLD_COLUMNS),
        "warm": format_results(results, main_systems, WARM_COLUMNS),
        "costs": format_results(results, main_systems, COST_COLUMNS),
        "settings": format_results(results, ["chunker", *other_systems], SENTENCE_COLUMNS),
    }
    for name, text in blocks.items():
        pages.publish_block(PAGE, name, text)


def publish_clause_table(results: Results) -> None:
    """Publish the clause finder's and the parser's rates, and the ratio of those same rates."""
    finder_rate, parser_rate = (results[name]["sentences_from_docs"] for name in CLAUSE_SYSTEMS)
    text = (
        f"{format_results(results, CLAUSE_SYSTEMS, SENTENCE_COLUMNS)}\n\n"
        f"From Docs, the clause finder is {finder_rate / parser_rate:.1f} times as fast as the "
        f"parser. Measured on: {describe_processor()}."
    )
    pages.publish_block(PAGE, "clauses", text)


def publish_ratios(sentences: list[str]) -> None:
    ratios = run_module(["benchmarks.ratios"], sentences)
    rows = [(title, f"{ratio:.2f}") for title, ratio in ratios.items()]
    table = pages.format_table(["", "Speedup"], rows)
    pages.publish_block(PAGE, "ratios", f"{table}\n\nMeasured on: {describe_processor()}.")


def save_plot(results: Results, chunker_f1: float) -> None:
    """Plot F1 against throughput. The baselines' F1 is read from the page's training table."""
    training_rows = pages.read_rows(PAGE, "training")
    baseline_f1 = {name: float(training_rows[peers.TITLES[name]][0]) for name in BASELINES}
    figure, axes = plt.subplots(figsize=(6.4, 3.4), layout="constrained")
    for name, f1 in ({"chunker": chunker_f1} | baseline_f1).items():
        point = results[name]["sentences_from_docs"], f1
        axes.scatter(*point, s=70, color="#0b62a4" if name == "chunker" else "#8a8a8a")
        title = SYSTEMS[name].title.replace("`", "")
        axes.annotate(title, point, xytext=(0, 9), textcoords="offset points", ha="center")
    axes.set(xscale="log", ylabel="CoNLL-2000 test F1")
    axes.set_xlabel("Words per second on one core, from Docs, on unseen text")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.margins(0.18)
    axes.grid(alpha=0.25, which="both")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(pages.DOCS / "images" / "accuracy-speed.png", dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("assets"), help="The assets directory.")
    subset = parser.add_mutually_exclusive_group()
    subset.add_argument("--ratios-only", action="store_true", help="Update only the ratio table.")
    subset.add_argument("--clauses-only", action="store_true", help="Update only the clause table.")
    options = parser.parse_args()
    inputs = texts.load_texts(options.data)

    def time_systems(names: Iterable[str]) -> Results:
        return {name: run_module(["benchmarks.timing", name], inputs) for name in names}

    if options.clauses_only:
        publish_clause_table(time_systems(CLAUSE_SYSTEMS))
        return
    for name in BASELINES:
        peers.train_if_missing(options.data, name, short=True)
    publish_ratios(inputs["sentences"])
    if options.ratios_only:
        return
    results = time_systems(SYSTEMS)
    (pages.RUNS / "speed.json").write_text(json.dumps(results, indent=2))
    publish_chunker_tables(results)
    publish_clause_table(results)
    _, test_docs = corpora.load_corpus(options.data, "conll2000")
    save_plot(results, corpora.compute_f1(SYSTEMS["chunker"].load(), test_docs))


if __name__ == "__main__":
    main()
