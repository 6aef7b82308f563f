"""Average the weights of students that were fine-tuned from one base, and calibrate the result."""

import shutil
from pathlib import Path
from typing import Annotated

import torch
import typer

from spacy_neuralchunk.corpus.reading import read_corpus
from spacy_neuralchunk.evaluation.metrics import count_spans
from spacy_neuralchunk.inference.vocabulary import Vocabulary
from spacy_neuralchunk.pipeline.base import get_span_pipes
from spacy_neuralchunk.pipeline.loading import load_pipeline
from spacy_neuralchunk.training import evaluation
from spacy_neuralchunk.training.distillation.labelling import HELD_OUT
from spacy_neuralchunk.training.head_scores import calibrate_clauses, score_clauses, score_syntax


def list_indexed_names(vocabulary: Vocabulary) -> list[list[str]]:
    """Return the names of the rows of the weights. Word counts change in training."""
    syntax = vocabulary.syntax
    names = vocabulary.labels, syntax.word_tags, syntax.morphs, syntax.relations
    return list(map(list, (vocabulary.words.counts, *names)))


def main(
    models: Annotated[list[Path], typer.Argument(help="Repeat a model to increase its weight.")],
    dev: Annotated[Path, typer.Option(help="The gold corpus to calibrate and score on.")],
    output_directory: Annotated[Path, typer.Option("--output")],
    labelled: Annotated[
        Path | None,
        typer.Option(help="Also score on this directory's held-out text."),
    ] = None,
) -> None:
    nlp, pipe, corpus = evaluation.load_model_and_corpus(str(models[0]), dev)
    checkpoints = [get_span_pipes(load_pipeline(str(model)))[0].checkpoint for model in models]
    for model, checkpoint in zip(models, checkpoints, strict=True):
        if list_indexed_names(checkpoint.vocabulary) != list_indexed_names(
            pipe.checkpoint.vocabulary
        ):
            raise typer.BadParameter(f"{model} has another vocabulary than {models[0]}.")
    states = [checkpoint.network.state_dict() for checkpoint in checkpoints]
    means = {name: torch.stack([state[name] for state in states]).mean(0) for name in states[0]}
    checkpoints[0].network.load_state_dict(means)
    pipe.shim.set_checkpoint(checkpoints[0])
    splits = {"dev": corpus}
    if labelled:
        splits[HELD_OUT] = read_corpus(labelled / HELD_OUT, nlp, spans_key=corpus.key)
    evaluation.try_calibration(nlp, pipe, corpus)
    calibrate_clauses(pipe, corpus.docs)
    shutil.copytree(models[0], output_directory)
    pipe.to_disk(output_directory / pipe.name, exclude=["vocab"])
    for name, split in splits.items():
        scores = {"f1": 100 * count_spans(evaluation.evaluate_corpus(nlp, pipe, split)).f1}
        scores |= score_clauses(pipe, split.docs) | score_syntax(pipe, split.docs)
        print(f"{name}:", ", ".join(f"{key} {score:.2f}" for key, score in scores.items()))


if __name__ == "__main__":
    typer.run(main)
