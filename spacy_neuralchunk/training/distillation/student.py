"""The steps of `distill`: label text with the teacher, train the student, and score agreement."""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from thinc.api import Config

from ...corpus.docs import load_docs
from ...corpus.reading import Corpus
from ...corpus.validation import count_intents, count_labels
from ...dependency_rules.parses import is_parsed
from ...errors import NeuralChunkError
from ...evaluation.comparison import Comparison, compare_examples
from ...evaluation.metrics import count_spans
from ...io.files import write_atomically
from ...io.messages import log_message
from ...model.checkpoint import Checkpoint
from ...pipeline import loading
from ...pipeline.base import SpanPipe, get_span_pipes
from ...pipeline.export import export_pipeline
from ...spans.chunks import CLAUSES_KEY
from ...tasks.recipe import Settings, TrainingOptions, merge_settings
from .. import trainer
from ..augmentation.variation import make_example
from ..head_scores import score_clauses, score_syntax
from ..output import commit_run
from ..readers import list_labelled_files
from ..recipe import make_student_config
from ..transformers import iterate_transformers
from . import labelling
from .labelling import LabellingOptions
from .packed_cache import PackedCache, compute_checksum
from .sentence_stream import Sentence
from .teacher import SOURCE_KEY, Teacher

_AGREEMENT_FILE = "agreement.json"
_SAMPLE_SIZE = 64  # dev sentences
# Student tokens for each teacher token. Splitting Chinese into characters exceeds it.
_MAX_TOKEN_RATIO = 1.3
_MAX_HELD_OUT_FILES = 1000
_HEAD_SCORES = {"clause_f1": "clause F1", "tags": "tags", "uas": "UAS", "las": "LAS"}
_LOSS_SETTINGS = ("syntax_weight", "word_dropout")


def distill_model(
    corpus: Corpus,
    dev: Corpus | None,
    output_directory: Path,
    options: TrainingOptions,
    labelling_options: LabellingOptions,
) -> list[Comparison]:
    """Label the text, and train a student on it and on the gold corpus.

    corpus: The gold training corpus.
    dev: The gold dev corpus, or None to split one off.
    output_directory: Receives the files of `train_model`, and `agreement.json`.
    options: The student's training options.
    labelling_options: The teacher and the text.
    Returns the student's results on the dev set.
    """
    model, directory = labelling_options.teacher, labelling_options.directory
    if (output_directory / trainer.BEST_MODEL).resolve() == Path(model).resolve():
        raise NeuralChunkError(f"The student would replace its teacher {model}. Change OUT_DIR.")
    plan, _ = trainer.plan_training(corpus, dev, output_directory, options, {})
    if options.base is None:
        plan.options = plan.recipe.choose_student_base()

    teacher = _load_teacher(corpus, plan.dev, options, labelling_options)
    sentences = list(map(Sentence.from_doc, plan.dev))
    examples = list(map(Example, teacher.label_sentences(sentences), plan.dev))
    log_message(f"The teacher scores F1 {_compute_f1(examples, corpus.key):.2f} on the dev set.")
    state = labelling.label_text(teacher, options.lang, plan.dev, labelling_options)
    skipped = ", ".join(f"{n:,} {reason}" for reason, n in state.skipped_counts.items())
    log_message(f"{state.n_words:,} words are labelled. Sentences skipped: {skipped or 'none'}.")
    plan.lexicon = plan.recipe.select_teacher_lexicon(teacher.lexicon).merge_with(plan.lexicon)
    embeddings = model if any(iterate_transformers(teacher.nlp)) else None
    del teacher, examples  # Free the teacher's memory before training.
    comparisons = train_student(plan, directory, embeddings, output_directory)
    if not corpus.nested and any(CLAUSES_KEY in doc.spans for doc in plan.train):
        _add_clause_finder(output_directory)
    return comparisons


def train_student(
    plan: trainer.TrainingPlan,
    labelled_directory: Path,
    embeddings: str | None,
    output_directory: Path,
    overrides: Settings | None = None,
    on_initialized: Callable[[Checkpoint], None] | None = None,
) -> list[Comparison]:
    """Train a student on a labelled directory and on the gold corpus.

    plan: The gold training and dev Docs, and the training options.
    labelled_directory: The output of `label_text`.
    embeddings: A pipeline whose transformer initializes the word embeddings, or None.
    output_directory: Receives the files of `train_model`, and `agreement.json`.
    overrides: Nested sections that are merged into the config.
    on_initialized: Called with the student before the first update.
    Returns the student's results on the dev set.
    """
    labelled, key = labelled_directory / labelling.TRAIN, plan.key
    # The training split's DocBins may be absent if it has a cache.
    paths = sorted(labelled_directory.glob("*/*.spacy")) or list_labelled_files(labelled)
    sample = load_docs(paths[0], plan.train[0].vocab)
    n_tokens = labelling.read_state(labelled_directory).n_tokens
    config = make_student_config(plan.recipe, labelled, n_tokens, any(map(is_parsed, sample)))
    if embeddings and not plan.options.base:
        config["initialize"]["after_init"] = {
            "@callbacks": "spacy_neuralchunk.borrow_embeddings.v1",
            "teacher": loading.resolve_model_path(embeddings),
        }
    merge_settings(config, overrides or {})
    save_vocabulary = _use_cached_vocabulary(config, plan, labelled)

    def prepare_pipeline(nlp: Language) -> None:
        (pipe,) = get_span_pipes(nlp)
        save_vocabulary(pipe)
        model = (overrides or {}).get("components", {}).get(pipe.name, {}).get("model", {})
        _apply_loss_settings(pipe, model)
        if on_initialized:
            on_initialized(pipe.checkpoint)

    comparisons = trainer.fit_model(config, plan, output_directory, prepare_pipeline)
    scores = _compute_agreement(output_directory / trainer.BEST_MODEL, labelled_directory, key)
    with write_atomically(path := output_directory / _AGREEMENT_FILE) as temporary_path:
        temporary_path.write_text(json.dumps(scores, indent=2))
    if scores:
        heads = "".join(
            f", {name} {scores[k]:.2f}" for k, name in _HEAD_SCORES.items() if k in scores
        )
        log_message(
            f"On held-out text the student agrees with the teacher at F1 {scores['f1']:.2f}"
            f"{heads}. {path} has each file's score."
        )
    return comparisons


def _add_clause_finder(output_directory: Path) -> None:
    """Add a component for the student's clause head, if it has one, to the saved pipeline."""
    nlp = loading.load_pipeline(str(output_directory / trainer.BEST_MODEL))
    (chunker,) = get_span_pipes(nlp)
    if not getattr(chunker.checkpoint.config, "clause_width", 0):
        return
    model = {"@architectures": "spacy_neuralchunk.ClauseScorer.v1"}
    nlp.add_pipe("clause_finder", config={"model": model})
    _, finder = get_span_pipes(nlp)
    finder.shim.from_bytes(chunker.checkpoint.extract_clause_finder().to_bytes())
    with TemporaryDirectory(dir=output_directory, prefix=".training.") as name:
        export_pipeline(nlp, Path(name, trainer.BEST_MODEL))
        commit_run(Path(name, trainer.BEST_MODEL), output_directory)


def _use_cached_vocabulary(
    config: Config, plan: trainer.TrainingPlan, labelled: Path
) -> Callable[[SpanPipe], None]:
    """Make `config` read the vocabulary from the cache if it is there. Returns what saves it."""
    (name,), reader = config["nlp"]["pipeline"], config["corpora"]["train"]
    if plan.options.base or plan.lexicon or reader["@readers"] != "spacy_neuralchunk.Packed.v1":
        return lambda _: None
    checksum, model = compute_checksum(plan.train), config["components"][name]["model"]
    settings = [model.get(setting) for setting in ("@architectures", "syntax", "side_tasks")]
    cache = PackedCache(labelled)
    path = cache.get_path("vocabulary", [checksum, plan.key, plan.options.lang, settings])
    if not cache.has_entry(path := path.with_suffix(".json")):
        return lambda pipe: cache.write_entry(path, json.dumps(pipe.label_data).encode())
    labels = {"@readers": "spacy.read_labels.v1", "path": str(path.resolve())}
    merge_settings(config, {"initialize": {"components": {name: {"labels": labels}}}})
    return lambda _: None


def _apply_loss_settings(pipe: SpanPipe, model: Settings) -> None:
    """Apply the settings in `model` that only training reads. A base would keep its own."""
    network = pipe.checkpoint.network
    if settings := {name: model[name] for name in _LOSS_SETTINGS if name in model}:
        network.config = replace(network.config, **settings)
        vars(network.words)["word_dropout"] = network.config.word_dropout


def _load_teacher(
    corpus: Corpus, dev: list[Doc], options: TrainingOptions, labelling_options: LabellingOptions
) -> Teacher:
    """Load the teacher, check its language and tokenizer, and select the annotation to learn."""
    model, lang, on_cpu = labelling_options.teacher, options.lang, options.gpu_id < 0
    sample = list(map(Sentence.from_doc, dev[:_SAMPLE_SIZE]))
    teacher = Teacher(model, corpus.key, sample, nested=corpus.nested, on_cpu=on_cpu)
    if teacher.nlp.lang != lang:
        raise NeuralChunkError(
            f"The teacher is for '{teacher.nlp.lang}', but --lang is '{lang}'. Set --lang to match."
        )
    text = " ".join(doc.text for doc in dev[:_SAMPLE_SIZE])
    n_student = len(loading.create_blank_pipeline(lang)(text))
    n_teacher = len(teacher.nlp.make_doc(text))
    if n_student > _MAX_TOKEN_RATIO * n_teacher:
        raise NeuralChunkError(
            f"The student's tokenizer, spaCy's default for '{lang}', splits {n_teacher} of the "
            f"teacher's tokens into {n_student}. Use a teacher with a similar tokenizer."
        )
    teacher.select_annotation(labelling_options.teacher_key, set(count_labels(corpus)))
    teacher.intents = set(count_intents(corpus))
    return teacher


def _compute_agreement(model: Path, labelled_directory: Path, key: str) -> dict[str, Any]:
    """Score the student against the teacher's labels on the held-out split, by source file too."""
    nlp = loading.load_pipeline(str(model))
    paths = sorted((labelled_directory / labelling.HELD_OUT).glob("*.spacy"))[:_MAX_HELD_OUT_FILES]
    references = [doc for path in paths for doc in load_docs(path, nlp.vocab)]
    if not (references := [doc for doc in references if key in doc.spans]):
        return {}
    predictions = nlp.pipe(make_example(doc).predicted for doc in references)
    comparisons = compare_examples(list(map(Example, predictions, references)), key)
    by_file = defaultdict(list)
    for reference, comparison in zip(references, comparisons, strict=True):
        by_file[reference.user_data[SOURCE_KEY]].append(comparison)

    def compute_scores(subset: list[Comparison]) -> dict[str, float]:
        return {"f1": 100 * count_spans(subset).f1, "sentences": len(subset)}

    file_scores = {name: compute_scores(subset) for name, subset in by_file.items()}
    (pipe,) = get_span_pipes(nlp)
    head_scores = score_clauses(pipe, references) | score_syntax(pipe, references)
    return {**compute_scores(comparisons), **head_scores, "by_file": file_scores}


def _compute_f1(examples: list[Example], key: str) -> float:
    return 100 * count_spans(compare_examples(examples, key)).f1
