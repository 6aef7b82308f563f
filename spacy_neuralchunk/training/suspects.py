"""Finding likely annotation errors in a corpus by cross-validation."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

from thinc.api import Config

from ..corpus.reading import Corpus
from ..corpus.splitting import assign_folds
from ..display.errors import format_report_page
from ..evaluation.error_entries import ErrorEntry, format_entries, list_error_entries, sort_entries
from ..io.files import write_output
from ..pipeline.base import get_span_pipes
from ..tasks.recipe import TrainingOptions
from . import trainer
from .augmentation.base import AugmentationRates
from .error_scores import score_suspect
from .evaluation import evaluate_corpus, format_by_suffix
from .loop import train_in_memory

# A short run ranks well enough, and has less time to memorize the wrong annotations.
_STEP_FRACTION, _MIN_STEPS = 0.1, 100
# A run of so few epochs does not overfit, and regularization would only slow it down.
_MAX_UNREGULARIZED_EPOCHS = 4
_SHORT_RUN_DROPOUT, _SHORT_RUN_LEARN_RATE_FACTOR = 0.1, 2


def find_suspects(
    corpus: Corpus,
    dev: Corpus | None,
    options: TrainingOptions,
    value_lists: Mapping[str, Sequence[str]],
    fold_count: int,
) -> list[ErrorEntry]:
    """List the annotations that a model of the other folds contradicts, by descending score.

    corpus: The corpus to search.
    dev: A second corpus, which is pooled with the first, or None.
    options: The options of each fold's run. By default it has a tenth of the steps of `train`.
    value_lists: The `--values` lists, by name.
    fold_count: The number of folds, and so of models.
    """
    options, entries = options.apply_default_base(), []
    with tempfile.TemporaryDirectory(prefix="neuralchunk.") as name:
        plan, _ = trainer.plan_training(corpus, dev or corpus, Path(name), options, value_lists)
        docs = [doc for doc in plan.locations if plan.key in doc.spans]
        pairs = list(zip(docs, assign_folds(docs, plan.key, fold_count, options.seed), strict=True))
        for fold in range(fold_count):
            held_out = [doc for doc, index in pairs if index == fold]
            train = [doc for doc, index in pairs if index != fold]
            fold_plan = replace(plan, train=train, dev=[], locations={})
            nlp = trainer.initialize_pipeline(_make_fold_config(fold_plan), fold_plan, Path(name))
            (pipe,) = get_span_pipes(nlp)
            part = replace(corpus, docs=held_out, locations=[plan.locations[d] for d in held_out])
            with train_in_memory(nlp, f"Fold {fold + 1} of {fold_count}"):
                comparisons, score = evaluate_corpus(nlp, pipe, part), partial(score_suspect, pipe)
                entries += list_error_entries(comparisons, score, nested=corpus.nested)
    return sort_entries(entries)


def _make_fold_config(plan: trainer.TrainingPlan) -> Config:
    word_count = plan.recipe.word_count
    schedule = plan.recipe.build_schedule(word_count)
    steps = plan.options.steps or max(round(_STEP_FRACTION * schedule["max_steps"]), _MIN_STEPS)
    config = trainer.make_plan_config(replace(plan, options=replace(plan.options, steps=steps)))
    if steps * schedule["batcher"]["size"] <= _MAX_UNREGULARIZED_EPOCHS * word_count:
        training = config["training"]
        training["dropout"] = min(training["dropout"], _SHORT_RUN_DROPOUT)
        training["optimizer"]["learn_rate"]["initial_rate"] *= _SHORT_RUN_LEARN_RATE_FACTOR
        for component in config["components"].values():
            component["model"].pop("adversarial_norm", None)
        config["corpora"]["train"] |= {rate.name: 0.0 for rate in fields(AugmentationRates)}
    return config


def write_suspects(
    entries: Sequence[ErrorEntry], max_count: int | None, output: Path | None, *, as_json: bool
) -> None:
    """Write a list of suspects as text, JSON or HTML.

    entries: The result of `find_suspects`.
    max_count: The number of entries to write, or None for all.
    output: The file, or None for standard output.
    as_json: Whether to write JSON, whatever the suffix of `output`.
    """
    listed = entries[:max_count]
    summary = f"Cross-validation contradicts {len(entries)} annotation(s)."
    if listed:
        summary += f" These are {len(listed)} of them, the most suspect first."
    text = format_by_suffix(
        {"suspects": listed, "total": len(entries)},
        output,
        as_json=as_json,
        format_text=lambda: "\n".join([summary, *[""] * bool(listed), *format_entries(listed)]),
        format_html=lambda: format_report_page("Suspect annotations", summary, listed, ""),
    )
    write_output([text], output)
