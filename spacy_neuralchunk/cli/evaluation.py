"""The `evaluate` and `calibrate` commands."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..corpus.sources import list_input_files
from ..io.files import check_inputs_are_not_redirected, check_output_is_not_input
from ..io.messages import log_message
from .options import CorpusOptions, CorpusPath, GpuId, Model, Output


def run_evaluate(
    options: CorpusOptions,
    path: CorpusPath,
    model: Model = None,
    as_json: Annotated[bool, Option("--json", help="Write the report as JSON.")] = False,
    raw: Annotated[bool, Option("--raw", help="Detokenize and retokenize the corpus.")] = False,
    errors: Annotated[
        bool, Option("--errors", help="List the errors, the most confident first.")
    ] = False,
    predictions: Annotated[Path | None, Option(metavar="OUT", help="Save conlleval input.")] = None,
    output: Output = None,
    gpu_id: GpuId = -1,
) -> None:
    """Score a model on an annotated corpus, as conlleval does. `-o` may end in .html or .json."""
    input_paths = list_input_files(path)
    check_inputs_are_not_redirected(*input_paths)
    check_output_is_not_input(predictions, *input_paths, output)
    check_output_is_not_input(output, *input_paths)

    from ..training import error_scores, evaluation

    nlp, pipe, corpus = evaluation.load_model_and_corpus(model, path, gpu_id, **vars(options))
    evaluation.log_unseen_names(pipe, corpus)
    comparisons = evaluation.evaluate_corpus(nlp, pipe, corpus, raw=raw)
    scorer = partial(error_scores.score_prediction, pipe) if errors else None
    evaluation.write_report(
        comparisons, output, predictions, nested=pipe.nested, score_error=scorer, as_json=as_json
    )


def run_calibrate(
    options: CorpusOptions,
    model: Annotated[Path, Argument(metavar="MODEL_DIR", help="A pipeline. It is rewritten.")],
    path: CorpusPath,
    gpu_id: GpuId = -1,
) -> None:
    """Calibrate the scores of a model from `spacy train` on a held-out corpus."""
    from ..training import evaluation

    nlp, pipe, corpus = evaluation.load_model_and_corpus(str(model), path, gpu_id, **vars(options))
    evaluation.calibrate_model(nlp, pipe, corpus, model)
    log_message(f"Calibrated '{pipe.name}' on {len(corpus.docs)} texts.")
