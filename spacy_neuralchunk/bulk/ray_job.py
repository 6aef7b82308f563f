"""The chunking job on Ray Data, which handles scheduling and retries."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa
import ray
import torch

from ..display.text import INTENT, INTENT_SCORE, make_unique_name
from ..errors import NeuralChunkError
from ..io.files import get_format_suffix, read_file_lines, write_atomically
from .chunking import ChunkJob
from .inputs import PARQUET, InputRecord, RecordReader, batch_records
from .ray_files import BlockFileSink, read_files

_BLOCK_BYTES = 1 << 21  # a few seconds of work, so that one file is spread over the workers
_WORKERS_PER_IO_TASK = 8  # reading and writing are much faster than chunking
_OFFSET_FIELDS = {"start": pa.int64(), "end": pa.int64()}
_SPAN_FIELDS = _OFFSET_FIELDS | {"text": pa.string(), "label": pa.string(), "score": pa.float64()}


def chunk_files(job: ChunkJob, reader: RecordReader, files: Sequence[Path], output: Path) -> None:
    """Run the job on the connected Ray cluster.

    job: The pipeline to run.
    reader: Reads the records, and counts the skipped ones.
    files: Either all Parquet files or all text files.
    output: The directory to create. Its files, sorted by name, are in input order.
    """
    parquet_files = [file for file in files if get_format_suffix(file) == PARQUET]
    if 0 < len(parquet_files) < len(files):
        raise NeuralChunkError(f"{parquet_files[0]}: pass Parquet files or text files, not both.")
    if parquet_files and job.phrases:
        raise NeuralChunkError("--phrases is for text, tables and JSON Lines, not Parquet.")
    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order = True
    context.target_max_block_size = _BLOCK_BYTES
    context.raise_original_map_exception = True
    context.enable_operator_progress_bars = False
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    resource = "GPU" if job.gpu_id >= 0 else "CPU"
    n_available = int(ray.cluster_resources().get(resource, 0))
    if (n_workers := job.n_workers or max(n_available, 1)) > n_available:
        problem = f"Ray has {n_available} {resource}(s), too few for --workers {n_workers}."
        raise NeuralChunkError(problem)
    with write_atomically(output) as temporary_path:
        log_directory = temporary_path.with_name("skipped")
        log_directory.mkdir()
        items = [{"index": i, "path": str(file.resolve())} for i, file in enumerate(files)]
        # I/O tasks reserve no CPU: the workers hold them all, so the tasks would never start.
        n_io_tasks = math.ceil(n_workers / _WORKERS_PER_IO_TASK)
        records = ray.data.from_items(items, override_num_blocks=len(items)).map_batches(
            partial(read_files, reader=reader, log_directory=log_directory),
            batch_size=None,
            num_cpus=0,
            compute=ray.data.TaskPoolStrategy(size=n_io_tasks),
        )
        results = records.map_batches(
            _Worker,
            fn_constructor_args=(job, reader.text_field if parquet_files else None),
            batch_size=None,
            batch_format="pyarrow",
            compute=ray.data.ActorPoolStrategy(size=n_workers),
            num_cpus=1,
            num_gpus=int(resource == "GPU"),
        )
        file_format = "parquet" if parquet_files else "jsonl"
        sink = BlockFileSink(str(temporary_path), file_format=file_format)
        try:
            results.write_datasink(sink, ray_remote_args={"num_cpus": 0}, concurrency=n_io_tasks)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
        temporary_path.mkdir(exist_ok=True)  # Ray creates no directory if there were no records
        for log_path in sorted(log_directory.iterdir()):
            for line in read_file_lines(log_path, "utf-8"):
                reader.skipped.add_error(line)


class _Worker:
    """A Ray actor, which loads the model once. `text_column` is set only for Parquet input."""

    def __init__(self, job: ChunkJob, text_column: str | None) -> None:
        torch.set_num_threads(1)
        # Ray exposes each worker's GPU as device 0.
        self.job, self.text_column = replace(job, gpu_id=min(job.gpu_id, 0)), text_column

    def __call__(self, table: pa.Table) -> pa.Table:
        if self.text_column is None:
            records = map(InputRecord, table["text"].to_pylist(), table["json_line"].to_pylist())
            return pa.table({"lines": pa.array(map(self.job, batch_records(records)), pa.binary())})
        batches = batch_records(map(InputRecord, table[self.text_column].to_pylist()))
        results = [result for batch in batches for result in self.job.iterate_results(batch)]
        column_types = {INTENT: pa.string(), INTENT_SCORE: pa.float64()} if self.job.intents else {}
        for key in self.job.spans_keys:
            value_field = {"value": pa.string()} if key in self.job.keys_with_values else {}
            column_types[key] = pa.list_(pa.struct(_SPAN_FIELDS | value_field))
        for name, column_type in column_types.items():
            column = pa.array([result[name] for result in results], column_type)
            table = table.append_column(make_unique_name(name, table.column_names), column)
        return table
