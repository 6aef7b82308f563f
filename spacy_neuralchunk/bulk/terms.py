"""Extraction of one term table from input records."""

from collections.abc import Iterable, Iterator
from dataclasses import fields
from functools import partial
from itertools import chain
from pathlib import Path

from ..io.files import write_output
from ..phrases.term_candidates import Candidate, find_term_candidates
from ..phrases.terms import Term, rank_terms
from .chunking import ChunkJob
from .inputs import InputRecord, RecordReader, batch_records
from .table_output import encode_table
from .workers import map_in_order


def write_terms(
    job: ChunkJob,
    reader: RecordReader,
    source: list[Path] | str,
    output: Path | None,
    max_term_count: int | None,
) -> None:
    """Write the ranked terms of all the records of `source` as CSV.

    job: The pipeline, with `phrases` set.
    reader: Reads the records. Each is one document.
    source: Files and directories, or a string that is itself the input.
    output: The output file, or None for standard output.
    max_term_count: The number of rows, or None for all terms.
    """
    sources = reader.select_sources(source, output)
    find_candidates = partial(_find_batch_candidates, job, job.phrase_key)

    def generate_rows() -> Iterator[Iterable[object]]:
        batches = batch_records(reader.read_sources(sources, quiet=False))
        documents = chain.from_iterable(map_in_order(find_candidates, batches, job.n_workers))
        for term in rank_terms(documents)[:max_term_count]:
            yield term.to_dict().values()

    # The rows are lazy, so that an invalid `output` fails before the input is read.
    write_output(encode_table([field.name for field in fields(Term)], generate_rows()), output)
    reader.skipped.log_total()


def _find_batch_candidates(
    job: ChunkJob, spans_key: str, batch: list[InputRecord]
) -> list[list[Candidate]]:
    docs = job.annotate_texts(record.text for record in batch)
    return [find_term_candidates(doc, spans_key) for doc in docs]
