"""Format docs/paper.md, which compares the replicated scores with those of Zhai et al. 2017."""

import json
from collections import Counter
from collections.abc import Callable
from itertools import product
from statistics import mean, stdev

from .pages import format_table

Reports = dict[tuple[str, str], list[dict]]  # by corpus and model, one for each seed

CORPORA = {"conll2000": "CoNLL-2000", "atis": "ATIS", "large": "LARGE"}
MODELS = {"Tagger": "Baseline", "ModelI": "Model I", "ModelII": "Model II", "ModelIII": "Model III"}
TUNED = "Best"  # Model III with tuned settings, where the paper's sizes miss the published score
SLOT_CORPORA, LENGTHS = ("atis", "large"), ("1", "2", "3+")

# The published scores, with one row for each of MODELS.
TABLE_1 = [(94.13, 95.28), (94.01, 95.09), (94.13, 95.22), (94.72, 95.75)]
TABLE_3 = [
    (95.23, 98.85, 75.73, 80.79),
    (95.25, 98.92, 76.68, 79.93),
    (95.71, 98.82, 77.26, 79.99),
    (95.86, 99.01, 78.49, 82.44),
]
PUBLISHED_F1 = {"conll2000": TABLE_1[-1][0], "atis": TABLE_3[-1][0], "large": TABLE_3[-1][2]}
TABLE_5 = [
    (98.90, 98.70, 98.78, 86.25, 88.48, 54.88),
    (98.95, 98.78, 99.39, 85.91, 87.27, 53.30),
    (98.83, 98.78, 98.78, 86.42, 87.29, 52.98),
    (99.00, 98.93, 100.0, 89.01, 88.69, 56.59),
]
TABLE_6 = [
    (95.37, 96.03, 85.19, 79.21, 83.56, 53.36),
    (95.23, 96.18, 88.48, 83.10, 82.35, 51.76),
    (95.87, 96.18, 87.80, 85.01, 82.82, 51.15),
    (95.89, 96.19, 92.68, 84.97, 83.89, 54.38),
]
# One row for each of LENGTHS: train and test of ATIS, then of LARGE.
TABLE_4 = [(10275, 2096, 28511, 7283), (2726, 659, 20679, 6214), (224, 82, 11694, 3516)]


def compute_stdev(values: list[float]) -> float:
    return stdev(values) if len(values) > 1 else float("nan")


def format_summary(values: list[float]) -> str:
    return f"{mean(values):.2f} ± {compute_stdev(values):.2f}"


def format_comparison(
    reports: Reports,
    columns: dict[str, tuple[str, Callable[[dict], float]]],
    published: list[tuple],
) -> str:
    def format_cells(model: str) -> list[str]:
        return [
            format_summary(list(map(get_score, reports[corpus, model])))
            if (corpus, model) in reports
            else ""
            for corpus, get_score in columns.values()
        ]

    rows = []
    for (model, title), published_scores in zip(MODELS.items(), published, strict=True):
        pairs = zip(format_cells(model), published_scores, strict=True)
        rows.append([title, *(f"{cell} ({score:.2f})" for cell, score in pairs)])
    return format_table(["", *columns], [*rows, ["Tuned Model III", *format_cells(TUNED)]])


def format_differences(reports: Reports) -> str:
    rows = []
    for (corpus, title), model in product(CORPORA.items(), ("ModelIII", TUNED)):
        if f1 := [report["f1"] for report in reports.get((corpus, model), ())]:
            settings = "tuned settings" if model == TUNED else "the paper's sizes"
            seeds = ", ".join(f"{value:.2f}" for value in f1)
            gap = f"{mean(f1) - PUBLISHED_F1[corpus]:+.2f}"
            scores = [seeds, f"{mean(f1):.2f}", f"{PUBLISHED_F1[corpus]}", gap]
            rows.append([f"{title}, {settings}", *scores])
    return format_table(["Model III", "F1 by seed", "Mean", "Published", "Difference"], rows)


def format_settings(changes: dict[str, dict]) -> str:
    """Format a table with one row for each setting, and one column for each corpus."""
    names = dict.fromkeys(name for settings in changes.values() for name in settings)
    rows = [
        [f"`{name}`", *(json.dumps(row[name]) if name in row else "" for row in changes.values())]
        for name in names
    ]
    return format_table(["Setting", *(CORPORA[corpus] for corpus in changes)], rows)


def make_overall_columns(*corpora: str) -> dict:
    return {
        f"{CORPORA[corpus]} {title}": (corpus, lambda report, key=key: report[key])
        for corpus in corpora
        for key, title in (("f1", "F1"), ("segment_f1", "segment F1"))
    }


def make_length_columns(key: str) -> dict:
    return {
        f"{CORPORA[corpus]} {length}": (corpus, lambda report, n=length: report[key][n]["f1"])
        for corpus in SLOT_CORPORA
        for length in LENGTHS
    }


def format_lead_summary(reports: Reports, corpus: str) -> str:
    f1 = {model: [report["f1"] for report in reports[corpus, model]] for model in MODELS}
    model3_f1 = f1.pop("ModelIII")
    runner_up = max(f1, key=lambda model: mean(f1[model]))
    lead = mean(model3_f1) - mean(f1[runner_up])
    noise = max(compute_stdev(model3_f1), compute_stdev(f1[runner_up]))
    gap = f"it is {abs(lead):.2f} {'above' if lead > 0 else 'below'} the best of the rest"
    if len(model3_f1) == 1:
        conclusion, qualifier = "One seed cannot tell", ""
    elif abs(lead) > noise:
        conclusion = "Yes" if lead > 0 else "No"
        qualifier = f", which is more than the spread between seeds, {noise:.2f}"
    else:
        conclusion = "Not clearly"
        qualifier = f", which is within the spread between seeds, {noise:.2f}"
    return f"- **{CORPORA[corpus]}.** {conclusion}: {gap} ({MODELS[runner_up]}){qualifier}."


def format_page(
    reports: Reports,
    lengths: dict[str, tuple[Counter[int], Counter[int]]],
    hammerton: dict[str, float],
    steps: dict[str, int],
    vectors: str,
    tuned_settings: dict[str, dict],
) -> str:
    counts = [part for corpus in SLOT_CORPORA for part in lengths[corpus]]
    length_rows = [
        [name, *(f"{count[n]:,} ({paper:,})" for count, paper in zip(counts, row, strict=True))]
        for n, (name, row) in enumerate(zip(LENGTHS, TABLE_4, strict=True), 1)
    ]
    parts = [f"{CORPORA[corpus]} {part}" for corpus in SLOT_CORPORA for part in ("train", "test")]
    verdicts = "\n".join(format_lead_summary(reports, corpus) for corpus in CORPORA)
    schedule = ", ".join(f"{steps[corpus]:,} on {title}" for corpus, title in CORPORA.items())
    return f"""# Replication of the papers' results

`spacy project run paper` writes this page. Each cell has the mean and standard deviation over
{len(reports["atis", "Tagger"])} seed(s), and in brackets the score reported by Zhai et al. 2017.
Each run is scored at the checkpoint with the best dev score.

## Does Model III outperform the other models?

{verdicts}

## Comparison with the published scores

{format_differences(reports)}

## Table 1: chunking

{format_comparison(reports, make_overall_columns("conll2000"), TABLE_1)}

## Table 3: slot filling

{format_comparison(reports, make_overall_columns(*SLOT_CORPORA), TABLE_3)}

## Table 4: chunks by length

The training counts exclude the dev set, which is a different fifth of the data from the paper's.

{format_table(["Length", *parts], length_rows)}

## Table 5: segment F1 by length

{format_comparison(reports, make_length_columns("segments_by_length"), TABLE_5)}

## Table 6: F1 by length

{format_comparison(reports, make_length_columns("by_length"), TABLE_6)}

## Hammerton 2001

His third network scores {hammerton["2000"]:.2f} on `testb3.org` after training on 2,000 sentences,
where he reports 50.42, and {hammerton["all"]:.2f} after training on all. Each is from one seed.

## Tuned Model III

It uses the same data, dev set and vectors as the other rows. The settings below, which
[the training page](training.md) explains, were tuned on the dev set. The other three models were
not tuned, so this row cannot be used to compare the four architectures.

{format_settings(tuned_settings)}

## Differences from the paper's setup

- Training uses AdamW on batches of 500 words, with weight averaging, instead of SGD on single
  sentences. The step counts are {schedule}.
- All four models share one schedule, and none is tuned. The paper runs a grid search for each.
- `{vectors}` replaces the SENNA vectors. It is projected to 50 dimensions, alongside a
  learned 50-dimensional embedding. The slot corpora use nothing pretrained.
- Rare words are randomly masked in training, which trains the unknown-word vector.
- The paper gives no size for the pointer's hidden layer. It is 100 here.
- Precision is grouped by predicted length and recall by gold length. The paper does not specify it.
- Test scores are from the int8 ONNX Runtime backend, which is the default.
- [The architecture page](architecture.md#model-iii) lists where the networks differ.
"""
