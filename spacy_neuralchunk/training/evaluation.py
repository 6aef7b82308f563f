"""Evaluating and calibrating a pipeline on an annotated corpus."""

import json
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.training import Example

from ..corpus.docs import copy_annotation
from ..corpus.reading import Corpus, read_corpus
from ..corpus.validation import count_intents, count_labels
from ..display.errors import format_report_page
from ..errors import CorpusError, NeuralChunkError
from ..evaluation.comparison import Comparison, compare_examples
from ..evaluation.error_entries import ErrorScorer
from ..evaluation.metrics import count_spans
from ..evaluation.report import (
    Report,
    build_error_report,
    build_report,
    format_counts,
    format_predictions,
    format_report,
    format_tables,
    group_errors,
)
from ..io.files import (
    STANDARD_STREAM,
    get_format_suffix,
    write_atomically,
    write_output,
    write_together,
)
from ..io.messages import log_message
from ..pipeline import loading
from ..pipeline.base import SpanPipe, find_component, get_span_pipes
from ..spans.notation import escape_json, escape_text
from .augmentation import variation

# The maximum fraction of gold spans, or of predicted spans, whose label the other side lacks.
_MAX_UNMATCHED_FRACTION = 0.25
_MAX_F1_DROP = 0.01


def load_model_and_corpus(
    model: str | None, path: Path, gpu_id: int = -1, *, spans_key: str | None = None, **options: Any
) -> tuple[Language, SpanPipe, Corpus]:
    """Load a pipeline and a corpus to evaluate it on.

    model: A pipeline's directory or package name, or None for a bundled model.
    path: The corpus.
    gpu_id: The GPU to use, or -1 for the CPU.
    spans_key: Selects the component if the pipeline has several.
    options: Further keyword arguments of `read_corpus`.
    Returns the pipeline, the component for the corpus, and the corpus under that component's key.
    """
    loading.use_gpu(gpu_id)
    nlp = loading.load_pipeline(model) if model else loading.create_blank_pipeline("en")
    pipes = get_span_pipes(nlp)
    if spans_key is None and len(pipes) == 1:
        spans_key = pipes[0].spans_key
    corpus = read_corpus(path, nlp, spans_key=spans_key, **options)
    log_message(*corpus.notes)
    # A DocBin may not record that its spans are nested.
    corpus.nested |= any(pipe.nested and pipe.spans_key == corpus.key for pipe in pipes)
    if not model:
        loading.add_bundled_component(nlp, nested=corpus.nested)
    pipe = find_component(nlp, corpus.nested, corpus.key, model)
    if pipe.spans_key != corpus.key:
        for doc in corpus.docs:
            copy_annotation(doc, corpus.key, pipe.spans_key)
        corpus.key = pipe.spans_key
    if corpus.has_intents and not pipe.intents:
        log_message(f"'{pipe.name}' predicts no intents, though {path} has them.")
    return nlp, pipe, corpus


def _predict_examples(
    nlp: Language, pipe: SpanPipe, corpus: Corpus, *, raw: bool, disable: list[str]
) -> list[Example]:
    if raw:
        examples = [variation.make_retokenized_example(nlp, doc) for doc in corpus.docs]
    else:
        examples = [variation.make_example(d, pipe.checkpoint.config.given) for d in corpus.docs]
    docs = nlp.pipe((example.predicted for example in examples), disable=disable)
    for example, doc in zip(examples, docs, strict=True):
        example.predicted = doc
    return examples


def evaluate_corpus(
    nlp: Language, pipe: SpanPipe, corpus: Corpus, *, raw: bool = False
) -> list[Comparison]:
    """Run the whole pipeline, and compare one component's predictions with the gold spans.

    nlp: The pipeline.
    pipe: The component to score.
    corpus: The gold Docs.
    raw: Whether to detokenize and retokenize the text. Misaligned gold spans then count as missed.
    """
    examples = _predict_examples(nlp, pipe, corpus, raw=raw, disable=[])
    return [
        replace(comparison, original=doc, location=location)
        for example, doc, location in zip(examples, corpus.docs, corpus.locations, strict=True)
        for comparison in compare_examples([example], pipe.spans_key, strict=raw)
    ]


def write_report(
    comparisons: list[Comparison],
    output: Path | None = None,
    predictions: Path | None = None,
    *,
    nested: bool,
    score_error: ErrorScorer | None = None,
    as_json: bool = False,
) -> None:
    """Write an evaluation report.

    comparisons: The examples to score.
    output: The report's file, or None for standard output.
    predictions: A file for conlleval's input, or None.
    nested: Whether the spans are clauses.
    score_error: If given, the errors are listed with the scores that it returns.
    as_json: Whether to write JSON, whatever the suffix of `output`.
    """
    report = build_report(comparisons, nested=nested)
    if score_error:
        report |= build_error_report(comparisons, score_error, nested=nested)
    text = format_by_suffix(
        report,
        output,
        as_json=as_json,
        format_text=partial(format_report, report),
        format_html=partial(_format_page, report),
    )
    # If the report is piped into `head`, the broken pipe must not roll back the predictions.
    with nullcontext() if output in (None, STANDARD_STREAM) else write_together():
        if predictions:
            write_output((format_predictions(c, nested=nested) for c in comparisons), predictions)
        write_output([text], output)


def format_by_suffix(
    report: Report,
    output: Path | None,
    *,
    as_json: bool,
    format_text: Callable[[], str],
    format_html: Callable[[], str],
) -> str:
    """Return a report in the format that the suffix of its file selects, with a final newline.

    report: The JSON form.
    output: The file, or None for standard output.
    as_json: Whether to return JSON, whatever the suffix.
    format_text, format_html: Return the other forms.
    """
    suffix = get_format_suffix(output) if output else ""
    if as_json or suffix == ".json":
        return escape_json(json.dumps(report, indent=2, ensure_ascii=False)) + "\n"
    return (format_html if suffix in (".html", ".htm") else format_text)().rstrip("\n") + "\n"


def _format_page(report: Report) -> str:
    counts = [f"{name}: {len(entries)}" for name, entries in group_errors(report).items()]
    summary = f"Errors, the most confident first ({', '.join(counts)})." if counts else ""
    return format_report_page(
        "Evaluation", summary, report.get("errors", ()), format_tables(report)
    )


def log_unseen_names(pipe: SpanPipe, corpus: Corpus) -> None:
    """Log the intents and the span labels of `corpus` that `pipe` cannot predict."""
    for noun, counts, known in (
        ("intents", count_intents(corpus), set(pipe.intents)),
        ("labels", count_labels(corpus), set(pipe.labels)),
    ):
        if known and (unseen := {name: n for name, n in counts.items() if name not in known}):
            problem = f"{corpus.path} has {noun} that '{pipe.name}' never saw in training"
            log_message(escape_text(problem) + f": {format_counts(unseen)}.")


def calibrate_model(nlp: Language, pipe: SpanPipe, corpus: Corpus, model: Path) -> None:
    """Calibrate a component and save it in place, or raise if the corpus is unsuitable.

    nlp: The pipeline.
    pipe: The component to calibrate.
    corpus: Held-out gold Docs.
    model: The directory that `nlp` was loaded from.
    """
    if not (model / pipe.name).is_dir():
        raise NeuralChunkError(f"Cannot rewrite {model}: expected a pipeline's directory.")
    comparisons = evaluate_corpus(nlp, pipe, corpus)
    if problem := _find_label_mismatch(pipe, comparisons) or try_calibration(nlp, pipe, corpus):
        hint = "The model is unchanged. Use a corpus annotated like its training data"
        raise CorpusError(corpus.path, f"{problem}. {hint} ({', '.join(pipe.labels[:8])}).")
    with write_atomically(model / pipe.name / "model") as temporary_path:
        pipe.model.to_disk(temporary_path)


def try_calibration(nlp: Language, pipe: SpanPipe, corpus: Corpus) -> str | None:
    """Calibrate a component in memory, unless F1 would drop because scores fall below `min_score`.

    nlp: The pipeline.
    pipe: The component to calibrate.
    corpus: Held-out gold Docs.
    Returns None if the new calibration was kept, or else the reason for rolling it back.
    """
    old_calibration = pipe.checkpoint.calibration
    f1_before = count_spans(evaluate_corpus(nlp, pipe, corpus)).f1
    disabled = nlp.pipe_names[nlp.pipe_names.index(pipe.name) :]
    pipe.calibrate(_predict_examples(nlp, pipe, corpus, raw=False, disable=disabled))
    f1_after = count_spans(evaluate_corpus(nlp, pipe, corpus)).f1
    if (f1_after or pipe.intents) and f1_after >= f1_before - _MAX_F1_DROP:
        return None
    pipe.checkpoint.calibration = old_calibration
    return f"calibrating '{pipe.name}' would change F1 from {f1_before:.3f} to {f1_after:.3f}"


def _find_label_mismatch(pipe: SpanPipe, comparisons: list[Comparison]) -> str | None:
    """Describe frequent labels that only one side uses, whose spans would all count as errors."""
    gold = Counter(span.label for comparison in comparisons for span in comparison.gold)
    predicted = Counter(span.label for comparison in comparisons for span in comparison.predicted)
    for counts, other_labels, problem in (
        (gold, pipe.labels, f"it has labels that '{pipe.name}' does not"),
        (predicted, gold, f"it lacks labels that '{pipe.name}' predicts in it"),
    ):
        unmatched = [label for label, _ in counts.most_common() if label not in other_labels]
        if sum(counts[label] for label in unmatched) > _MAX_UNMATCHED_FRACTION * counts.total():
            return f"{problem} ({', '.join(unmatched[:8])})"
    return None
