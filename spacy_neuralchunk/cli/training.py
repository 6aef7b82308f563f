"""The `train` and `distill` commands."""

import warnings
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from . import options

if TYPE_CHECKING:
    from ..corpus.reading import Corpus
    from ..tasks.recipe import TrainingOptions

KeptWeights = StrEnum("KeptWeights", ["all", "encoder"])
OutputDirectory = Annotated[Path, Argument(metavar="OUT_DIR", help="Where to save the run.")]


@dataclass
class RunOptions:
    """The options of a training run."""

    dev: Annotated[
        Path | None, Option(metavar="CORPUS", help="A dev set. Default: 10% of the corpus.")
    ] = None
    lang: options.Lang = "en"
    base: Annotated[
        str | None, Option(metavar="MODEL", help="A pipeline to fine-tune, 'shipped' or 'none'.")
    ] = None
    steps: Annotated[int | None, Option(min=1, help="Default: scaled to the corpus.")] = None
    seed: Annotated[int, Option(min=0, help="Seeds the weights and the example order.")] = 0
    gpu_id: options.GpuId = -1
    set_ents: Annotated[
        bool | None,
        Option("--set-ents/--no-set-ents", help="Also write doc.ents. Default: as --base does."),
    ] = None
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier run.")] = False

    def prepare_training(self, corpus: "Corpus") -> "TrainingOptions":
        """Check these options against `corpus`, and return them for the trainer."""
        from ..pipeline.intent_training import IgnoredCategoriesWarning
        from ..tasks.recipe import TrainingOptions

        if self.set_ents and corpus.nested:
            raise BadParameter("--set-ents needs spans that do not nest, but these are clauses.")
        # The trainer reports this itself, with the options of this command.
        warnings.simplefilter("ignore", IgnoredCategoriesWarning)
        names = ("lang", "base", "seed", "steps", "gpu_id", "set_ents")
        return TrainingOptions(**{name: getattr(self, name) for name in names})


def run_train(
    corpus_options: options.CorpusOptions,
    run: RunOptions,
    path: options.CorpusPath,
    output_directory: OutputDirectory,
    vectors: Annotated[str | None, Option(help="A pipeline with static vectors to read.")] = None,
    values: options.Values = None,
    transformer: Annotated[
        str | None, Option(metavar="NAME", help="A pretrained encoder from the Hugging Face Hub.")
    ] = None,
    keep: Annotated[
        KeptWeights, Option(help="Keep all of --base and add the new labels, or only its encoder.")
    ] = KeptWeights.all,
) -> None:
    """Train a chunker, a clause finder, or slots and intents, and save OUT_DIR/model-best."""
    if keep != KeptWeights.all and not run.base:
        raise BadParameter(f"--keep {keep} needs --base.")
    if transformer and (vectors or run.base not in (None, "none")):
        raise BadParameter(f"--transformer {transformer} cannot be used with --vectors or --base.")

    from ..corpus.lexicon import read_value_lists
    from ..training import output, trainer

    output.check_output_directory(output_directory, path, run.dev, overwrite=run.overwrite)
    value_lists = read_value_lists(values or (), corpus_options.encoding)
    corpus, dev = corpus_options.read_corpora(path, run.dev, run.lang)
    settings = run.prepare_training(corpus)
    settings = replace(settings, vectors=vectors, keep=keep.value, transformer=transformer)
    comparisons = trainer.train_model(corpus, dev, output_directory, settings, value_lists)
    trainer.report_results(comparisons, output_directory, nested=corpus.nested)


def run_distill(
    input_options: options.InputOptions,
    corpus_options: options.CorpusOptions,
    run: RunOptions,
    teacher: Annotated[str, Argument(help="A pipeline's directory or package, or 'shipped'.")],
    path: options.CorpusPath,
    text: Annotated[Path, Argument(exists=True, help="A file or directory of plain text.")],
    output_directory: OutputDirectory,
    test: Annotated[
        list[Path] | None,
        Option(metavar="CORPUS", help="A test set to exclude from the text. Can be repeated."),
    ] = None,
    words: Annotated[int | None, Option(min=1, help="Words to label. Default: all.")] = None,
    labelled: Annotated[
        Path | None,
        Option(metavar="DIR", file_okay=False, help="Default: OUT_DIR/labelled. Can be shared."),
    ] = None,
    teacher_key: Annotated[
        str | None,
        Option(help="The teacher's span group, ents, or tree for its parse. Default: by labels."),
    ] = None,
    workers: options.Workers = None,
) -> None:
    """Train a small model on a gold corpus and on plain text that a teacher labels."""
    options.check_workers(workers, run.gpu_id)
    labelled, test = labelled or output_directory / "labelled", test or []
    for directory in (output_directory, labelled):
        if directory.resolve().is_relative_to(text.resolve()):
            raise BadParameter(f"{directory} would lie inside {text}, and be read as text later.")

    from ..training import output, trainer
    from ..training.distillation import student

    output.check_output_directory(output_directory, path, run.dev, *test, overwrite=run.overwrite)
    corpus, dev = corpus_options.read_corpora(path, run.dev, run.lang, split_tokens=False)
    reader, read_corpus = input_options.make_reader(), corpus_options.make_reader(run.lang)
    files = reader.find_files([text])
    test_sets = [read_corpus(test_path, spans_key=None) for test_path in test]
    labelling = student.LabellingOptions(
        teacher, teacher_key, files, reader, test_sets, labelled, max_words=words, n_workers=workers
    )
    settings = run.prepare_training(corpus)
    comparisons = student.distill_model(corpus, dev, output_directory, settings, labelling)
    reader.skipped.log_total()
    trainer.report_results(comparisons, output_directory, nested=corpus.nested)
