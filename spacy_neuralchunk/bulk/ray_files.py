"""Ray's read and write tasks. This module does not import torch, so its processes start fast."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from ray.data.block import BlockAccessor
from ray.data.datasource import BlockBasedFileDatasink

from ..errors import CorpusError
from ..io.files import get_format_suffix
from .inputs import MAX_RECORD_LENGTH, PARQUET, RecordReader, SkippedRecords, batch_records

_RECORD_SCHEMA = pa.schema({"text": pa.string(), "json_line": pa.string(), "file": pa.string()})


def read_files(
    items: dict[str, np.ndarray], reader: RecordReader, log_directory: Path
) -> Iterator[pa.Table]:
    """Yield tables of `InputRecord` fields, or a Parquet file's own valid rows.

    items: The columns `index` and `path`, each of shape (n_files,).
    reader: Reads the records.
    log_directory: Receives a log of skipped records for each file, named by its index.
    """
    for index, path in zip(items["index"], map(Path, items["path"]), strict=True):
        # Truncated if Ray retries the task, so that no bad record is counted twice.
        with (log_directory / f"{index:09}").open("w", encoding="utf-8") as log_file:
            file_reader = replace(reader, skipped=SkippedRecords(log_file))
            if get_format_suffix(path) == PARQUET:
                yield from _read_parquet(path, file_reader)
            else:
                for batch in batch_records(file_reader.read_records(path)):
                    yield pa.table(list(zip(*batch, strict=True)), schema=_RECORD_SCHEMA)


def _read_parquet(path: Path, reader: RecordReader) -> Iterator[pa.Table]:
    try:
        file = pq.ParquetFile(path)
    except pa.ArrowInvalid as error:
        raise CorpusError(path, f"expected a complete Parquet file ({error})") from None
    reader.check_reserved_fields(file.schema_arrow.names, path, "column")
    if reader.text_field not in file.schema_arrow.names:
        raise CorpusError(path, f"there is no column '{reader.text_field}'. Use --text-field.")
    problem = f"'{reader.text_field}' is not text of up to {MAX_RECORD_LENGTH:,} characters."
    n_rows = 0
    for batch in file.iter_batches(batch_size=1000):
        texts = batch[reader.text_field].to_pylist()
        is_valid = [isinstance(text, str) and len(text) <= MAX_RECORD_LENGTH for text in texts]
        for number in (number for number, valid in enumerate(is_valid, n_rows + 1) if not valid):
            reader.reject_record(CorpusError(f"{path}, row {number}", problem))
        n_rows += len(texts)
        yield pa.Table.from_batches([batch.filter(is_valid)])


class BlockFileSink(BlockBasedFileDatasink):
    """Writes one file per block, so a retried block replaces its own file."""

    def write_block_to_file(self, block: BlockAccessor, file: pa.NativeFile) -> None:
        """Write a block as Parquet or JSON Lines, according to `file_format`.

        block: The annotated rows, or a binary column `lines` of JSON Lines.
        file: The open output file.
        """
        if self.file_format == "parquet":
            pq.write_table(block.to_arrow(), file)
        else:
            file.write(b"".join(block.to_arrow()["lines"].to_pylist()))
