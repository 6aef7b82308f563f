"""Time `neuralchunk chunk` on large inputs, and write the results to docs/scale.md."""

import filecmp
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path
from typing import Annotated, NamedTuple

import psutil
import torch
import typer

from spacy_neuralchunk.bulk.inputs import RecordReader

from . import pages
from .machine import describe_processor
from .systems import load_bundled_pipeline

STRIDE = 10  # records are interleaved, so that each tenth of the text is representative


class Usage(NamedTuple):
    seconds: float
    peak_megabytes: float  # of the main process


def write_inputs(data: Path, word_counts: dict[Path, int]) -> None:
    """Write a JSON Lines file of the given length to each path, from the text in `data`."""
    reader = RecordReader("lines")
    files = reader.find_files([data / "unlabelled"])
    texts = [record.text for file in files for record in reader.read_records(file)]
    interleaved = [text for i in range(STRIDE) for text in texts[i::STRIDE]]
    for path, n_remaining in word_counts.items():
        with path.open("w", encoding="utf-8") as file:
            for index, text in enumerate(cycle(interleaved)):
                print(json.dumps({"id": index, "text": text}), file=file)
                if (n_remaining := n_remaining - len(text.split())) <= 0:
                    break


def time_command(*arguments: object) -> Usage:
    """Run `neuralchunk` with `arguments` in a subprocess."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "spacy_neuralchunk", *map(str, arguments)]
    process = psutil.Popen(command, stderr=subprocess.DEVNULL)
    peak_bytes = 0
    while process.poll() is None:
        peak_bytes = max(peak_bytes, process.memory_info().rss)
        time.sleep(0.05)
    if process.returncode:
        sys.exit(f"`{' '.join(command)}` exited with status {process.returncode}.")
    return Usage(time.perf_counter() - start, peak_bytes / 2**20)


def time_pipe(path: Path) -> float:
    """Return the seconds that `nlp.pipe` takes on the texts of the JSON Lines file `path`."""
    torch.set_num_threads(1)
    texts = [json.loads(line)["text"] for line in path.read_text("utf-8").splitlines()]
    nlp = load_bundled_pipeline()
    nlp("Ready.")
    start = time.perf_counter()
    for _ in nlp.pipe(texts):
        pass
    return time.perf_counter() - start


def measure_gpu(large: Path, n_words: int, gpu_id: int) -> str:
    """Compare the GPU `gpu_id` with one core on the input `large`, which has `n_words` words."""
    cpu = time_command("chunk", large, "-o", large.with_stem("cpu"), "--workers", 1)
    gpu = time_command("chunk", large, "-o", large.with_stem("gpu"), "--gpu-id", gpu_id)
    return (
        f"On one {torch.cuda.get_device_name(gpu_id)}, {n_words:,} words take {gpu.seconds:.0f} s, "
        f"against {cpu.seconds:.0f} s on one core of its host."
    )


def measure_scaling(tiny: Path, small: Path, large: Path, n_words: int) -> str:
    """Time workers and Ray on inputs of one record, `n_words / 10` words and `n_words` words."""
    small_output, ray_output = small.with_stem("small-output"), small.with_name("ray-output")
    serial_output, parallel_output = large.with_stem("serial"), large.with_stem("parallel")
    startup = time_command("chunk", tiny, "-o", tiny.with_stem("startup"), "--workers", 1).seconds
    small_run = time_command("chunk", small, "-o", small_output, "--workers", 1)
    pipe_seconds = time_pipe(small)
    serial = time_command("chunk", large, "-o", serial_output, "--workers", 1)
    parallel = time_command("chunk", large, "-o", parallel_output, "--workers", 2)
    ray_run = time_command("chunk-ray", small, "-o", ray_output, "--workers", 2)
    ray_startup = time_command("chunk-ray", tiny, "-o", tiny.with_name("ray-tiny"), "--workers", 2)
    if b"".join(map(Path.read_bytes, sorted(ray_output.iterdir()))) != small_output.read_bytes():
        sys.exit("The output of `chunk-ray` differs from that of `chunk --workers 1`.")
    if not filecmp.cmp(serial_output, parallel_output, shallow=False):
        sys.exit("The output of `--workers 2` differs from that of `--workers 1`.")

    small_size, large_size = f"{n_words // 10:,} words", f"{n_words:,} words"
    rows = [
        ("`chunk`, one record", startup, ""),
        (f"`nlp.pipe` alone, {small_size}", pipe_seconds, ""),
        (
            f"`chunk --workers 1`, {small_size}",
            small_run.seconds,
            f"{small_run.peak_megabytes:.0f} MB",
        ),
        (f"`chunk --workers 1`, {large_size}", serial.seconds, f"{serial.peak_megabytes:.0f} MB"),
        (f"`chunk --workers 2`, {large_size}", parallel.seconds, ""),
        ("`chunk-ray --workers 2`, one record", ray_startup.seconds, ""),
        (f"`chunk-ray --workers 2`, {small_size}", ray_run.seconds, ""),
    ]
    cells = [(title, f"{seconds:.1f}", memory) for title, seconds, memory in rows]
    small_seconds, large_seconds = small_run.seconds - startup, serial.seconds - startup
    core_hours = 2 * (parallel.seconds - startup) / 3600 * 1e9 / n_words
    gigabytes = serial_output.stat().st_size / n_words  # bytes per word, or GB per billion words
    return f"""{pages.format_table(["", "Seconds", "Peak memory"], cells)}

Measured on: {describe_processor()}.

- Excluding startup, ten times the input takes {large_seconds / small_seconds:.1f} times as long, \
and {serial.peak_megabytes / small_run.peak_megabytes:.2f} times the memory.
- Excluding startup, the command has {pipe_seconds / small_seconds:.0%} of the throughput of \
`nlp.pipe`.
- Two workers are {serial.seconds / parallel.seconds:.2f} times as fast as one.
- By extrapolation, a billion words take {core_hours:.1f} core-hours, or \
{60 * core_hours / 64:.0f} minutes on 64 cores with linear scaling, and produce \
{gigabytes:.0f} GB of JSON Lines."""


def main(
    data: Path = Path("assets"),
    words: Annotated[int, typer.Option(help="Words in the larger input.")] = 10_000_000,
    gpu_id: Annotated[int, typer.Option(help="Only compare this GPU with one core.")] = -1,
) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as directory:
        tiny, small, large = (Path(directory, f"{n}.jsonl") for n in ("tiny", "small", "large"))
        write_inputs(data, {tiny: 1, small: words // 10, large: words})
        if gpu_id >= 0:
            pages.publish_block("scale.md", "gpu", measure_gpu(large, words, gpu_id))
        else:
            pages.publish_block("scale.md", "scale", measure_scaling(tiny, small, large, words))


if __name__ == "__main__":
    typer.run(main)
