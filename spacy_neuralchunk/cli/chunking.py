"""The `chunk`, `terms` and `chunk-ray` commands."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from ..io.files import STANDARD_STREAM, get_format_suffix
from .options import GpuId, InputOptions, Model, Output, Workers, check_workers

OutputFormat = StrEnum("OutputFormat", ["brackets", "conll", "jsonl", "csv", "html", "spacy"])
Clauses = Annotated[bool, Option("--clauses", help="Also predict clauses.")]
Phrases = Annotated[bool, Option("--phrases", help="Output key phrases, verb groups and opinions.")]
InputPaths = Annotated[
    list[Path] | None, Argument(metavar="[FILE]...", exists=True, allow_dash=True)
]
InputText = Annotated[str | None, Option(help="Read this text instead of files.")]


def _select_source(paths: list[Path] | None, text: str | None) -> list[Path] | str:
    if paths and text is not None:
        raise BadParameter(f"got {paths[0]} and --text. Pass files or --text, not both.")
    return (paths or [STANDARD_STREAM]) if text is None else text


def run_chunk(
    input_options: InputOptions,
    paths: InputPaths = None,
    text: InputText = None,
    model: Model = None,
    clauses: Clauses = False,
    phrases: Phrases = False,
    output_format: Annotated[
        OutputFormat | None, Option("--format", help="Default: the suffix of -o, or brackets.")
    ] = None,
    output: Output = None,
    workers: Workers = None,
    gpu_id: GpuId = -1,
) -> None:
    """Chunk files, directories, a text or standard input."""
    source = _select_source(paths, text)
    check_workers(workers, gpu_id)
    suffix = get_format_suffix(output)[1:] if output else ""
    default_format = OutputFormat.csv if phrases else OutputFormat.brackets
    output_format = output_format or OutputFormat.__members__.get(suffix, default_format)
    if phrases and output_format not in (OutputFormat.csv, OutputFormat.jsonl):
        raise BadParameter(f"--phrases needs --format csv or jsonl, not {output_format}.")
    is_terminal = output in (None, STANDARD_STREAM) and sys.stdout.isatty()
    if output_format == OutputFormat.spacy and is_terminal:
        raise BadParameter("--format spacy is binary, and the output is a terminal. Pass -o FILE.")

    from ..bulk.chunking import ChunkJob, chunk_inputs

    job = ChunkJob(model, clauses, output_format.value, gpu_id, workers, phrases)
    chunk_inputs(job, input_options.make_reader(), source, output, quiet=is_terminal)


def run_terms(
    input_options: InputOptions,
    paths: InputPaths = None,
    text: InputText = None,
    top: Annotated[
        int | None, Option(min=1, metavar="N", help="Output only the first N terms.")
    ] = None,
    model: Model = None,
    output: Output = None,
    workers: Workers = None,
    gpu_id: GpuId = -1,
) -> None:
    """Rank the terms of files, directories, a text or standard input, as CSV."""
    source = _select_source(paths, text)
    check_workers(workers, gpu_id)

    from ..bulk import chunking, terms

    job = chunking.ChunkJob(model, False, "csv", gpu_id, workers, phrases=True)
    terms.write_terms(job, input_options.make_reader(), source, output, top)


def run_chunk_ray(
    input_options: InputOptions,
    paths: Annotated[list[Path], Argument(metavar="FILE...", exists=True)],
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", file_okay=False, help="A new directory.")
    ],
    address: Annotated[str | None, Option(help="A Ray cluster. Default: start one here.")] = None,
    model: Model = None,
    clauses: Clauses = False,
    phrases: Phrases = False,
    workers: Annotated[int | None, Option(min=1, help="Default: one per core or GPU.")] = None,
    gpu_id: Annotated[int, Option(min=-1, help="0 gives each worker a GPU; -1 the CPU.")] = -1,
) -> None:
    """Chunk text, tables, JSON Lines or Parquet files as a Ray Data job."""
    if output.exists() and any(output.iterdir()):
        raise BadParameter(f"--output {output} is not empty. Pass a new or empty directory.")

    from ..bulk import chunking, cluster

    job = chunking.ChunkJob(model, clauses, "jsonl", gpu_id, workers, phrases)
    cluster.chunk_on_ray(job, input_options.make_reader(), paths, output, address)
