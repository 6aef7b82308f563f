"""Connecting to Ray, an optional dependency that is imported on first use."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from ..compat import isolate_ray_environment
from ..errors import require_packages
from ..io.files import check_inputs_are_not_redirected
from ..pipeline.loading import resolve_model_path
from .chunking import ChunkJob
from .inputs import PARQUET, RecordReader


def chunk_on_ray(
    job: ChunkJob, reader: RecordReader, paths: list[Path], output: Path, address: str | None
) -> None:
    """Validate the inputs and the model, then run the job on Ray.

    job: The pipeline to run.
    reader: Reads the records.
    paths: The input files and directories.
    output: The directory to create.
    address: As for `connect_to_ray`.
    """
    files = reader.find_files(paths, PARQUET)
    check_inputs_are_not_redirected(*files)
    job.model = resolve_model_path(job.model)
    # This loads the model, so an invalid one fails before Ray starts.
    reader.reserved_fields = replace(job, gpu_id=-1).added_fields
    with connect_to_ray(address):
        from .ray_job import chunk_files

        chunk_files(job, reader, files, output)
    reader.skipped.log_total()


@contextmanager
def connect_to_ray(address: str | None) -> Iterator[None]:
    """Connect to Ray for the duration of the block.

    address: A running cluster, or None to start a private one that stops when the block ends.
    """
    require_packages("This command", "ray", "pyarrow", extra="ray")
    with nullcontext() if address else isolate_ray_environment():
        import ray

        ray.init(
            address or "local",
            include_dashboard=None if address else False,
            logging_level=logging.ERROR,
            log_to_driver=False,
        )
        try:
            yield
        finally:
            ray.shutdown()
