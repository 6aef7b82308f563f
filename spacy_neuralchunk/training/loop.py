"""spaCy's training steps, with our own checkpoints, progress bar and history."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.schemas import ConfigSchemaTraining
from spacy.training import Example, loop
from spacy.util import registry, resolve_dot_names
from thinc.api import fix_random_seed
from tqdm import tqdm

from ..io.messages import create_progress_bar, log_message
from ..model.targets import PackedBatch
from ..pipeline.base import get_span_pipes
from ..pipeline.export import export_pipeline
from .head_scores import score_clauses
from .history import History

_CHECKPOINT_COUNT = 10
_MIN_INTERVAL = 40  # steps; a checkpoint takes about as long
_STEP_SETTINGS = ("dropout", "accumulate_gradient", "patience", "max_steps", "eval_frequency")
# spaCy's key of each dev score, by its name in the history.
_SPAN_SCORES = {"precision": "spans_{}_p", "recall": "spans_{}_r", "f1": "spans_{}_f"}
_INTENT_SCORES = {"intent_accuracy": "intent_acc", "wholly_right": "wholly_right"}

Step = dict[str, Any]  # spaCy's `info` about an update


class _Run:
    """The resolved `[training]` section of the initialized pipeline `nlp`, and its history."""

    def __init__(self, nlp: Language) -> None:
        config = nlp.config.interpolate()
        fix_random_seed(config["training"]["seed"])
        self.nlp, self.history = nlp, History()
        self.settings = registry.resolve(config["training"], schema=ConfigSchemaTraining)
        names = [self.settings["train_corpus"], self.settings["dev_corpus"]]
        self._train, self.dev = resolve_dot_names(config, names)

    def use_averages(self) -> AbstractContextManager[None]:
        return self.nlp.use_params(self.settings["optimizer"].averages)

    def create_progress_bar(self, description: str | None = None) -> tqdm:
        total = self.settings["max_steps"] + 1
        return create_progress_bar(total=total, unit="step", desc=description)

    def iterate_steps(self, progress: tqdm) -> Iterator[Step]:
        """Make the updates without evaluating them, and show the loss in `progress`."""
        nlp, settings = self.nlp, self.settings
        steps = loop.train_while_improving(
            nlp,
            settings["optimizer"],
            loop.create_train_batches(
                nlp, self._train, settings["batcher"], settings["max_epochs"]
            ),
            lambda: (0.0, {}),
            exclude=[],
            annotating_components=[],
            before_update=None,
            **{name: settings[name] for name in _STEP_SETTINGS},
        )
        previous_loss = 0.0
        for batch, step, _ in steps:
            loss = sum(step["losses"].values())  # accumulated since the last scheduled evaluation
            self.history.add_update(loss - previous_loss, _count_words(batch))
            previous_loss = loss if step["score"] is None else 0.0
            progress.set_postfix_str(self.history.format_status(), refresh=False)
            progress.update()
            yield step


def _count_words(batch: Sequence[Example]) -> int:
    docs = (example.reference for example in batch)
    return sum(len(d.targets.sentences.word_ids if isinstance(d, PackedBatch) else d) for d in docs)


def run_training(
    nlp: Language, model_directory: Path, on_checkpoint: Callable[[Path], None] | None
) -> None:
    """Make the updates that `spacy train` would make, and save the best evaluated model.

    The model is evaluated at multiples of `eval_frequency`, and after each tenth of the run. That
    of step 0 is untrained, and is never evaluated or saved.

    nlp: An initialized pipeline.
    model_directory: Receives the best model among those at multiples of `eval_frequency`. The
        history is written next to it.
    on_checkpoint: Called with the directory of each model that is the best so far.
    """
    run, (pipe,) = _Run(nlp), get_span_pipes(nlp)
    settings, history = run.settings, run.history
    evaluate = loop.create_evaluation_callback(nlp, run.dev, settings["score_weights"])
    interval = max(settings["max_steps"] // _CHECKPOINT_COUNT, _MIN_INTERVAL)
    checkpoint_directory = model_directory.with_name("checkpoint")
    dev_docs = [example.reference for example in run.dev(nlp)]
    has_spans = any(doc.spans.get(pipe.spans_key) for doc in dev_docs)
    score_keys = (_SPAN_SCORES if has_spans else {}) | _INTENT_SCORES
    best_selected_score = best_checkpoint_score = 0.0
    with run.create_progress_bar() as progress:
        for step in run.iterate_steps(progress):
            is_candidate = step["score"] is not None
            # Scheduled evaluations that are about as frequent as `interval` need no others.
            is_extra = settings["eval_frequency"] > 1.5 * interval and not step["step"] % interval
            if not step["step"] or not (is_candidate or is_extra):
                continue
            with run.use_averages():
                step["score"], step["other_scores"] = score, scores = evaluate()
                loop.update_meta(settings, nlp, step)
                fractions = {k: scores.get(v.format(pipe.spans_key)) for k, v in score_keys.items()}
                percentages = {k: 100 * v for k, v in fractions.items() if v is not None}
                percentages |= (clause_scores := score_clauses(pipe, dev_docs))
                history.add_evaluation(step["step"], step["seconds"], percentages)
                progress.set_postfix_str(status := history.format_status())
                if clause_scores:
                    progress.clear()
                    log_message(f"Step {step['step']}, {step['seconds']} s: {status}")
                if is_candidate and score >= best_selected_score:
                    best_selected_score, history.selected_step = score, step["step"]
                    _save_model(nlp, model_directory)
                history.write_files(model_directory.parent)
                if on_checkpoint and score > best_checkpoint_score:
                    best_checkpoint_score = score
                    _save_model(nlp, checkpoint_directory)
                    on_checkpoint(checkpoint_directory)


def train_in_memory(nlp: Language, description: str) -> AbstractContextManager[None]:
    """Make all updates, without evaluating or saving anything.

    nlp: An initialized pipeline.
    description: The title of the progress bar.
    Returns a context in which `nlp` has the final, averaged weights.
    """
    run = _Run(nlp)
    with run.create_progress_bar(description) as progress:
        for _ in run.iterate_steps(progress):
            pass
    return run.use_averages()


def _save_model(nlp: Language, directory: Path) -> None:
    shutil.rmtree(directory, ignore_errors=True)
    export_pipeline(nlp, directory)
