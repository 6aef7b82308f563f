"""The `convert` and `check` commands."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from ..corpus.sources import list_input_files
from ..errors import escape_controls
from ..io.files import check_output_is_not_input, check_writable, write_output
from ..io.messages import log_message
from .options import CorpusOptions, CorpusPath, GpuId, Lang, Values

AnnotationType = StrEnum("AnnotationType", ["spans", "intents"])


@dataclass
class SuspectOptions:
    """The options of `check` that need `--suspects`."""

    top: Annotated[int | None, Option(min=1, help="Suspects to list. Default: all.")] = None
    only: Annotated[AnnotationType | None, Option(help="List only these suspects.")] = None
    as_json: Annotated[bool, Option("--json", help="Write the suspects as JSON.")] = False
    output: Annotated[
        Path | None,
        Option("--output", "-o", dir_okay=False, help="A text, .json or .html file of suspects."),
    ] = None
    folds: Annotated[int, Option(min=2, help="The number of cross-validation folds.")] = 3
    steps: Annotated[int | None, Option(min=1, help="Per fold. Default: by corpus size.")] = None
    seed: Annotated[int, Option(min=0, help="Seeds the folds and their models.")] = 0
    gpu_id: GpuId = -1


def run_convert(
    corpus_options: CorpusOptions,
    path: CorpusPath,
    output: Annotated[
        Path, Argument(metavar="OUT", dir_okay=False, help="A .spacy, .conll or .jsonl file.")
    ],
    hold_out: Annotated[
        Path | None, Option(metavar="DEV", dir_okay=False, help="Move 10% of the sentences here.")
    ] = None,
    lang: Lang = "en",
) -> None:
    """Convert an annotated corpus to a DocBin, columns or JSON Lines."""
    from ..corpus import conversion

    output_paths = [output, hold_out] if hold_out else [output]
    conversion.check_output_paths(path, output_paths)
    corpus, _ = corpus_options.read_corpora(path, None, lang)
    conversion.convert_corpus(corpus, output_paths)


def run_check(
    corpus_options: CorpusOptions,
    options: SuspectOptions,
    path: CorpusPath,
    dev: Annotated[Path | None, Option(metavar="CORPUS", help="A dev set to compare.")] = None,
    lang: Lang = "en",
    values: Values = None,
    suspects: Annotated[
        bool, Option("--suspects", help="List likely annotation errors, by cross-validation.")
    ] = False,
) -> None:
    """Report a corpus's statistics and annotation problems before training."""
    if not suspects and options != SuspectOptions():
        names = "--top, --only, --json, --output, --folds, --steps, --seed and --gpu-id"
        raise BadParameter(f"{names} need --suspects.")
    if options.output:
        value_paths = (Path(item.partition("=")[2]) for item in values or ())
        check_output_is_not_input(options.output, *list_input_files(path, dev), *value_paths)
        check_writable(options.output)

    from ..corpus.lexicon import build_lexicon, read_value_lists
    from ..corpus.validation import check_corpus

    corpus, dev_corpus = corpus_options.read_corpora(path, dev, lang)
    value_lists = read_value_lists(values or (), corpus_options.encoding)
    if suspects:
        from ..tasks.recipe import TrainingOptions
        from ..training.suspects import find_suspects, write_suspects

        run = TrainingOptions(lang, seed=options.seed, steps=options.steps, gpu_id=options.gpu_id)
        entries = find_suspects(corpus, dev_corpus, run, value_lists, options.folds)
        if options.only:
            is_intent = options.only == AnnotationType.intents
            entries = [entry for entry in entries if ("gold_intent" in entry) == is_intent]
        write_suspects(entries, options.top, options.output, as_json=options.as_json)
        return
    lexicon = build_lexicon(corpus, value_lists, log_message)
    write_output([escape_controls(check_corpus(corpus, dev_corpus, lexicon)), "\n"], None)
