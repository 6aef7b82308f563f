"""Options that several commands share.

A dataclass is an option group: a command parameter of that type stands for one option per field.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from enum import StrEnum
from functools import partial, wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from ..io.messages import log_message

if TYPE_CHECKING:
    from ..bulk.inputs import RecordReader
    from ..corpus.reading import Corpus

InputFormat = StrEnum("InputFormat", ["paragraphs", "lines", "jsonl", "csv", "html"])
OverlapPolicy = StrEnum("OverlapPolicy", ["longest"])

CorpusPath = Annotated[Path, Argument(metavar="CORPUS", help="An annotated file or directory.")]
Model = Annotated[str | None, Option(metavar="DIR", help="A pipeline. Default: bundled models.")]
Lang = Annotated[str, Option(help="The spaCy language code.")]
Output = Annotated[Path | None, Option("--output", "-o", help="Default: standard output.")]
Workers = Annotated[int | None, Option(min=1, help="The number of single-core processes.")]
GpuId = Annotated[int, Option(min=-1, help="The GPU to use; -1 for the CPU.")]
Values = Annotated[
    list[str] | None,
    Option(metavar="LABEL=FILE", help="A slot's known values, one per line. Can be repeated."),
]


@dataclass
class FileOptions:
    """Options that apply to both corpora and unannotated inputs."""

    encoding: Annotated[str, Option(help="The encoding of the input.")] = "utf-8"
    skip_bad: Annotated[bool, Option("--skip-bad", help="Skip and count bad records.")] = False


@dataclass
class CorpusOptions(FileOptions):
    """How to read an annotated corpus. The fields are keyword arguments of `read_corpus`."""

    spans_key: Annotated[
        str | None, Option(help="The span group. Default: chunks, or clauses for a clause corpus.")
    ] = None
    column: Annotated[
        str | None,
        Option(help="The annotation to read: a column number or name, field, group, ents or tree."),
    ] = None
    labels: Annotated[
        str | None, Option(help="The names of integer tags, in order: O,B-city,I-city, or a file.")
    ] = None
    overlaps: Annotated[OverlapPolicy | None, Option(help="Which overlapping span to keep.")] = None

    def make_reader(self, lang: str) -> "Callable[..., Corpus]":
        """Bind `read_corpus` to these options and to a blank pipeline.

        lang: The pipeline's language code.
        """
        from ..corpus.reading import read_corpus
        from ..pipeline.loading import create_blank_pipeline

        return partial(read_corpus, nlp=create_blank_pipeline(lang), **vars(self))

    def read_corpora(
        self, path: Path, dev_path: Path | None, lang: str, *, split_tokens: bool = True
    ) -> "tuple[Corpus, Corpus | None]":
        """Read a corpus and its optional dev set into one vocab, and log their notes.

        path: The corpus.
        dev_path: The dev set, or None.
        lang: The language code of the tokenizer.
        split_tokens: As for `read_corpus`.
        """
        read_corpus = partial(self.make_reader(lang), split_tokens=split_tokens)
        corpus, dev = read_corpus(path), read_corpus(dev_path) if dev_path else None
        log_message(*corpus.notes, *(dev.notes if dev else ()))
        return corpus, dev


@dataclass
class InputOptions(FileOptions):
    """How to read unannotated text."""

    input_format: Annotated[
        InputFormat | None, Option("--input", help="The record format. Default: by file suffix.")
    ] = None
    text_field: Annotated[str, Option(help="The column or JSON field with the text.")] = "text"

    def make_reader(self) -> "RecordReader":
        """Create a record reader with these options."""
        from ..bulk.inputs import RecordReader

        input_format = self.input_format and self.input_format.value
        return RecordReader(input_format, self.text_field, self.encoding, self.skip_bad)


def expand_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap a command so that typer sees the fields of its option groups as parameters.

    command: A function whose dataclass-typed parameters are option groups. Fields of the same
        name in several groups become one option.
    """
    parameters = dict(signature(command).parameters)
    plain_names = [name for name, p in parameters.items() if not is_dataclass(p.annotation)]
    groups = {name: p.annotation for name, p in parameters.items() if name not in plain_names}
    for name, group in groups.items():
        del parameters[name]
        parameters |= signature(group).parameters

    @wraps(command)
    def run_command(**values: object) -> None:
        arguments = {name: values[name] for name in plain_names}
        for name, group in groups.items():
            arguments[name] = group(**{field.name: values[field.name] for field in fields(group)})
        command(**arguments)

    keywords = [p.replace(kind=Parameter.KEYWORD_ONLY) for p in parameters.values()]
    vars(run_command)["__signature__"] = Signature(keywords)
    return run_command


def check_workers(workers: int | None, gpu_id: int) -> None:
    """Reject several worker processes on a GPU, which one process already saturates.

    workers: The value of `--workers`.
    gpu_id: The value of `--gpu-id`.
    """
    if gpu_id >= 0 and (workers or 1) > 1:
        raise BadParameter(f"--workers {workers} is for the CPU. With --gpu-id {gpu_id}, use 1.")
