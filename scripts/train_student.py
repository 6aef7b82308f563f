"""Train a student as `neuralchunk distill` does, on a directory of existing labels.

With parses in that directory and clauses in the gold corpus, one network learns chunks, syntax and
clauses. Further options override the config as in `spacy train`: `--training.dropout 0.1`.
"""

from functools import partial
from pathlib import Path
from typing import Annotated

import spacy
import torch
import typer
from spacy.cli._util import parse_config_overrides

from spacy_neuralchunk.corpus.reading import read_corpus
from spacy_neuralchunk.evaluation.metrics import count_spans
from spacy_neuralchunk.io.messages import log_message
from spacy_neuralchunk.model.checkpoint import Checkpoint
from spacy_neuralchunk.pipeline.base import find_component, get_span_pipes
from spacy_neuralchunk.pipeline.loading import load_pipeline, use_gpu
from spacy_neuralchunk.spans.chunks import CHUNKS_KEY
from spacy_neuralchunk.tasks.recipe import Settings, TrainingOptions, merge_settings
from spacy_neuralchunk.text.lexicon import Lexicon
from spacy_neuralchunk.training.distillation.second_teacher import add_second_teacher
from spacy_neuralchunk.training.distillation.student import train_student
from spacy_neuralchunk.training.output import BEST_MODEL
from spacy_neuralchunk.training.trainer import TrainingPlan

COMPONENT = "neural_chunker"
# An empty vocabulary replaces the scan of the corpus, so the base's own is not extended.
KEEP_VOCABULARY = {f"initialize.components.{COMPONENT}.labels": {"longest": 1}}
TRUNK_MODULES = "words", "encoder.trunk", "side_tagger"
ALIASES = {
    "batch_size": "corpora.train.batch_size",
    "gold_share": "corpora.train.gold_share",
    "substitution": "corpora.train.substitution",
    "learn_rate": "training.optimizer.learn_rate.initial_rate",
    "weight_decay": "training.optimizer.L2",
    "dropout": "training.dropout",
    "syntax_weight": f"components.{COMPONENT}.model.syntax_weight",
}

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


def parse_overrides(arguments: list[str]) -> dict[str, object]:
    """Parse `--section.setting VALUE` pairs. A key of `ALIASES` stands for its setting."""

    def expand_alias(argument: str) -> str:
        name, separator, value = argument.removeprefix("--").partition("=")
        setting = ALIASES.get(name.replace("-", "_")) if argument.startswith("--") else None
        return f"--{setting}{separator}{value}" if setting else argument

    return parse_config_overrides(list(map(expand_alias, arguments)), env_var=None)


def nest_settings(overrides: Settings) -> Settings:
    """Convert dotted names to nested sections. spaCy's `dot_to_dict` would lower-case `L2`."""
    sections: Settings = {}
    for name, value in overrides.items():
        for part in reversed(name.split(".")):
            value = {part: value}
        merge_settings(sections, value)
    return sections


def save_half_precision(model: Path) -> None:
    """Rewrite the weights of the pipeline in the directory `model` as float16."""
    (pipe,) = get_span_pipes(load_pipeline(str(model)))
    vars(pipe.shim)["to_bytes"] = partial(pipe.checkpoint.to_bytes, torch.float16)
    pipe.model.to_disk(model / pipe.name / "model")


@app.command(
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
    epilog="Short forms of overrides: " + ", ".join(f"--{a.replace('_', '-')}" for a in ALIASES),
)
def main(
    context: typer.Context,
    labelled: Path,
    train: Path,
    dev: Path,
    output_directory: Path,
    base: Annotated[
        str | None, typer.Option(help="A pipeline to continue from. Its vocabulary is kept.")
    ] = None,
    embeddings: Annotated[
        str | None, typer.Option(help="A pipeline whose transformer initializes the embeddings.")
    ] = None,
    freeze_trunk: Annotated[
        bool, typer.Option(help="Keep the base's word features and trunk. Disables weight decay.")
    ] = False,
    second_teacher: Annotated[
        str | None, typer.Option(help="A chunker whose probabilities also teach the base's trunk.")
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1)] = None,
    seed: int = 0,
    gpu_id: int = -1,
    half_precision: Annotated[bool, typer.Option(help="Save the weights as float16.")] = False,
) -> None:
    overrides = (KEEP_VOCABULARY if base else {}) | parse_overrides(context.args)
    if freeze_trunk:
        overrides[ALIASES["weight_decay"]] = 0.0
    use_gpu(gpu_id)
    if gpu_id >= 0:
        torch.set_float32_matmul_precision("high")  # TensorFloat-32
    nlp = spacy.blank("en")
    gold, held_out = (read_corpus(path, nlp, spans_key=CHUNKS_KEY) for path in (train, dev))
    docs = [doc for doc in gold.docs if CHUNKS_KEY in doc.spans]
    options = TrainingOptions(
        seed=seed, steps=steps, base=base, gpu_id=gpu_id, architecture="ModelIII"
    )
    plan = TrainingPlan(docs, held_out.docs, CHUNKS_KEY, Lexicon(), options)
    sections = nest_settings(overrides)

    def prepare_student(student: Checkpoint) -> None:
        for name in TRUNK_MODULES if freeze_trunk else ():
            student.network.get_submodule(name).requires_grad_(False)
        if second_teacher:
            teacher = find_component(
                load_pipeline(second_teacher), False, CHUNKS_KEY, second_teacher
            )
            add_second_teacher(student, teacher.checkpoint)

    comparisons = train_student(
        plan, labelled, embeddings, output_directory, sections, prepare_student
    )
    log_message(
        f"The saved model scores F1 {100 * count_spans(comparisons).f1:.2f} on the dev set."
    )
    if half_precision:
        save_half_precision(output_directory / BEST_MODEL)


if __name__ == "__main__":
    app()
