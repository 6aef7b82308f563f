"""From an annotated corpus to a calibrated `model-best`."""

import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc
from spacy.training.initialize import init_nlp
from thinc.api import Config

from ..corpus.docs import save_docs
from ..corpus.lexicon import build_lexicon
from ..corpus.reading import Corpus
from ..corpus.splitting import Split, move_unseen_labels_to_train, split_train_dev
from ..corpus.validation import count_labels
from ..errors import CorpusError, NeuralChunkError
from ..evaluation.comparison import Comparison
from ..io.locations import Location
from ..io.messages import log_message
from ..model.targets import check_gold
from ..pipeline.loading import create_blank_pipeline, load_pipeline, use_gpu
from ..tasks.recipe import BUNDLED, Recipe, TrainingOptions
from ..tasks.registry import SLOT_FILLER, TASKS, choose_architecture
from ..text.lexicon import Lexicon
from ..text.token_splits import SPLIT_TOKENS_CALLBACK, learn_splits
from . import evaluation
from .head_scores import calibrate_clauses
from .loop import run_training
from .output import (
    BEST_MODEL,
    CONFIG,
    DEV,
    HISTORY_PAGE,
    TRAIN,
    VALUES,
    commit_run,
    list_existing_outputs,
)
from .recipe import make_config
from .replay import BaseModel
from .transformers import check_transformer

_NO_BASE = "none"
_RETOKENIZED_FRACTION = 0.9
# A pipeline's directory has these entries beside one for each component.
_RESERVED_NAMES = ("vocab", "tokenizer", "ents")


@dataclass
class TrainingPlan:
    """The data and the options of one run.

    train, dev: The gold Docs.
    key: The span group of their gold spans.
    lexicon: Value lists and synonyms.
    options: The user's options, with the architecture chosen.
    locations: Where the Docs were read from. Synthetic Docs have no location.
    """

    train: list[Doc]
    dev: list[Doc]
    key: str
    lexicon: Lexicon
    options: TrainingOptions
    locations: Mapping[Doc, Location] = field(default_factory=dict)

    @property
    def files(self) -> list[tuple[str, str]]:
        """The key in `[paths]` and the name of each data file."""
        return [("train", TRAIN), ("dev", DEV)] + [("values", VALUES)] * bool(self.lexicon)

    @property
    def recipe(self) -> Recipe:
        return TASKS[self.options.architecture].recipe_type(self.train, self.key, self.options)


def train_model(
    corpus: Corpus,
    dev: Corpus | None,
    output_directory: Path,
    options: TrainingOptions,
    value_lists: Mapping[str, Sequence[str]],
) -> list[Comparison]:
    """Write the data, the config and `model-best`, and return the dev set's results.

    The parameters are those of `plan_training`.
    """
    options = options.apply_default_base()
    plan, base = plan_training(corpus, dev, output_directory, options, value_lists)
    base = None if corpus.nested else base  # Replay is for flat spans only.
    replay = base.build_replay(plan.train, plan.dev, options.seed) if base else None
    if replay:
        if replay.is_synthetic:
            plan.options = plan.recipe.configure_replay_finetuning()
        plan.train, plan.dev = replay.train, replay.dev
    comparisons = fit_model(make_plan_config(plan), plan, output_directory)
    if base and replay:
        trained = load_pipeline(str(output_directory / BEST_MODEL))
        log_message(base.describe_retention(replay, trained))
    return comparisons


def plan_training(
    corpus: Corpus,
    dev: Corpus | None,
    output_directory: Path,
    options: TrainingOptions,
    value_lists: Mapping[str, Sequence[str]],
) -> tuple[TrainingPlan, BaseModel | None]:
    """Validate the inputs and choose the architecture. Also returns a base whose labels are kept.

    corpus: The training corpus.
    dev: The dev corpus. If None, up to a tenth of `corpus` is held out.
    output_directory: The output directory.
    options: The user's options.
    value_lists: The `--values` lists, by name.
    """
    options = _resolve_options(options, corpus, output_directory)
    for part in filter(None, (corpus, dev)):
        _check_corpus(part)
    docs = [doc for doc in corpus.docs if corpus.key in doc.spans]
    base = BaseModel(options.base, corpus) if options.base and options.keep == "all" else None
    lexicon = build_lexicon(corpus, value_lists, log_message, base.labels if base else ())
    needs_slots = bool(corpus.has_intents or lexicon.matched_labels)
    name = choose_architecture(docs, corpus.key, corpus.nested, needs_slots)
    if base:
        checkpoint = base.pipe.checkpoint
        name, lexicon = checkpoint.network_name, checkpoint.vocabulary.lexicon.merge_with(lexicon)
    if needs_slots and name != SLOT_FILLER:
        problem = f"A {name} learns no intents, value lists or regexes"
        hint = "Add --keep encoder, or leave out --base." if base else ""
        if value_lists:
            raise NeuralChunkError(f"{problem}. {hint}")
        log_message(f"{problem}, so they are left out. {hint}")
        lexicon = lexicon.select_labels(())
    if not corpus.has_intents and any(doc.cats for doc in corpus.docs):
        log_message("The categories are left out: they are intents only if each text has just one.")
    options = replace(options, architecture=name)
    train_docs, dev_docs = _split_corpus(docs, corpus, dev, TASKS[name].recipe_type.max_dev_size)
    parts = filter(None, (corpus, dev))
    locations = dict(pair for part in parts for pair in zip(part.docs, part.locations, strict=True))
    return TrainingPlan(train_docs, dev_docs, corpus.key, lexicon, options, locations), base


def make_plan_config(plan: TrainingPlan) -> Config:
    """Return the config that trains on the gold Docs of `plan`."""
    config = make_config(plan.recipe)
    _configure_tokenizer(config, plan)
    return config


def initialize_pipeline(config: Config, plan: TrainingPlan, directory: Path) -> Language:
    """Write the data of `plan` to `directory`, set the paths of `config` to it, and return the
    initialized pipeline."""
    save_docs(plan.train, directory / TRAIN, plan.locations)
    save_docs(plan.dev, directory / DEV, plan.locations)
    if plan.lexicon:
        plan.lexicon.to_disk(directory / VALUES)
        reader, (component,) = config["corpora"]["train"], config["nlp"]["pipeline"]
        settings = config["initialize"].setdefault("components", {}).setdefault(component, {})
        settings["values"] = reader.get("gold", reader)["values"] = "${paths.values}"
    config["paths"] |= {key: str(directory / file) for key, file in plan.files}
    return init_nlp(config, use_gpu=plan.options.gpu_id)


def fit_model(
    config: Config,
    plan: TrainingPlan,
    output_directory: Path,
    on_initialized: Callable[[Language], None] | None = None,
) -> list[Comparison]:
    """Train and calibrate with `config` on the data of `plan`, and return the dev set's results.

    output_directory: An earlier run there stays until this one is complete. Otherwise each
        new best checkpoint is committed at once, so that an interruption does not lose it.
    on_initialized: Called with the pipeline before the first update.
    """
    output_directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output_directory, prefix=".training.") as name:
        staging, model = Path(name), Path(name, BEST_MODEL)
        nlp = initialize_pipeline(config, plan, staging)
        if on_initialized:
            on_initialized(nlp)
        paths = {key: str((output_directory / file).resolve()) for key, file in plan.files}
        nlp.config.merge({"paths": paths}).to_disk(staging / CONFIG, interpolate=False)
        commit = partial(commit_run, output_directory=output_directory)
        run_training(nlp, model, None if list_existing_outputs(output_directory) else commit)

        nlp, pipe, dev = evaluation.load_model_and_corpus(str(model), staging / DEV)
        evaluation.try_calibration(nlp, pipe, dev)
        calibrate_clauses(pipe, dev.docs)
        pipe.to_disk(model / pipe.name, exclude=["vocab"])
        comparisons = evaluation.evaluate_corpus(nlp, pipe, dev)
        commit_run(model, output_directory)
    return comparisons


def report_results(comparisons: list[Comparison], output_directory: Path, *, nested: bool) -> None:
    """Print the scores of the dev set's `comparisons` for the run in `output_directory`, as those
    of clauses if `nested`."""
    model, config = output_directory / BEST_MODEL, output_directory / CONFIG
    evaluation.write_report(comparisons, nested=nested)
    log_message(
        "These scores are on the dev set, which also selected and calibrated the model.",
        f"Saved {model}. {config} repeats the run with `spacy train`.",
        f"{output_directory / HISTORY_PAGE} shows the loss and the dev scores of the run.",
    )


def _resolve_options(
    options: TrainingOptions, corpus: Corpus, output_directory: Path
) -> TrainingOptions:
    """Raise now for an option that would fail after the corpus is processed."""
    base = None if options.base == _NO_BASE else options.base
    if not re.fullmatch(r"\w+", corpus.key) or corpus.key in _RESERVED_NAMES:
        raise NeuralChunkError(f"'{corpus.key}' cannot name a component. Try --spans-key slots.")
    if base and (output_directory / BEST_MODEL).resolve() == Path(base).resolve():
        raise NeuralChunkError(f"Training would replace --base {base}. Pass another OUT_DIR.")
    # A treebank's file name has its language, and --lang is easily forgotten.
    treebank = re.match(r"([a-z]{2,3})_[a-z0-9]+-ud-", corpus.path.name)
    if treebank and options.lang == TrainingOptions.lang != treebank[1]:
        hint = f"Add --lang {treebank[1]}, or --lang xx if spaCy lacks the language."
        raise CorpusError(corpus.path, f"by its name it is not English. {hint}")
    if (vectors := options.vectors) and not load_pipeline(vectors).vocab.vectors_length:
        raise NeuralChunkError(f"--vectors {vectors}: that pipeline has no vectors.")
    if options.transformer:
        check_transformer(options.transformer)
    if base and base != BUNDLED and load_pipeline(base).vocab.vectors_length:
        vectors = vectors or base  # a base that reads static vectors needs the same ones again
    use_gpu(options.gpu_id)
    return replace(options, base=base, vectors=vectors)


def _check_corpus(corpus: Corpus) -> None:
    if not (count_labels(corpus) or corpus.has_intents):
        raise CorpusError(corpus.path, "there are no labelled spans in it.")
    for doc, location in zip(corpus.docs, corpus.locations, strict=True):
        check_gold(doc, corpus.key, corpus.nested, str(location))


def _split_corpus(docs: list[Doc], corpus: Corpus, dev: Corpus | None, max_size: float) -> Split:
    if dev is None:
        return move_unseen_labels_to_train(*split_train_dev(docs, max_size=max_size), corpus.key)
    if (dev.key, dev.nested) != (corpus.key, corpus.nested):
        raise CorpusError(dev.path, f"it holds {dev.key}, but {corpus.path} holds {corpus.key}.")
    return docs, dev.docs


def _configure_tokenizer(config: Config, plan: TrainingPlan) -> None:
    """Add the splits that the gold spans need, and those of the base."""
    nlp, base = create_blank_pipeline(plan.options.lang), plan.options.base
    splits = learn_splits(nlp, [*plan.train, *plan.dev], plan.key)
    if base and base != BUNDLED:
        callback = load_pipeline(base).config["initialize"].get("before_init") or {}
        if callback.get("@callbacks") == SPLIT_TOKENS_CALLBACK:
            splits = {name: sorted({*new, *callback.get(name, ())}) for name, new in splits.items()}
    if any(splits.values()):
        config["initialize"]["before_init"] |= splits
        # A gold Doc is split only at its own spans' boundaries, which would leak them.
        config["corpora"]["train"]["typed"] = _RETOKENIZED_FRACTION
