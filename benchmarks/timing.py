"""Time one system in its own process. Reads the texts from stdin and prints results, as JSON."""

import gc
import json
import multiprocessing
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import spacy
import torch
from spacy.language import Language
from spacy.tokens import Doc

from .caches import clear_process_cache
from .systems import SYSTEMS, System

BATCH_SIZES = (64, 256, 2000)
N_LATENCY_SENTENCES = 600
MIN_SAMPLES, MAX_SAMPLES = 3, 5
SAMPLING_SECONDS = 0.8
CORES = sorted(os.sched_getaffinity(0))


def set_core_count(n_cores: int) -> None:
    """Restrict this process, and torch, to `n_cores` cores."""
    os.sched_setaffinity(0, CORES[:n_cores])
    torch.set_num_threads(n_cores)


def time_pipe(system: System, nlp: Language, inputs: Iterable[str | Doc], batch_size: int) -> float:
    """Return the seconds that `nlp.pipe` takes on `inputs`."""
    gc.collect()
    start = time.perf_counter()
    for doc in nlp.pipe(inputs, batch_size=batch_size):
        if system.reads_noun_chunks:
            list(doc.noun_chunks)
    return time.perf_counter() - start


def sample_median(measure_seconds: Callable[[], float]) -> float:
    """Return the median of repeated calls to `measure_seconds`.

    Three samples are the minimum that rejects an outlier. Only the measured time counts toward
    `SAMPLING_SECONDS`, since loading a pipeline for a sample takes longer than a fast pass.
    """
    samples = [measure_seconds() for _ in range(MIN_SAMPLES)]
    while len(samples) < MAX_SAMPLES and sum(samples) < SAMPLING_SECONDS:
        samples.append(measure_seconds())
    return statistics.median(samples)


def time_cold_pass(system: System, texts: list[str], batch_size: int, *, tokenized: bool) -> float:
    """Return the seconds of one pass of a newly loaded pipeline, whose caches are cold."""
    clear_process_cache()
    nlp = system.load()
    nlp("Ready.")
    inputs = [nlp.make_doc(text) for text in texts] if tokenized else texts
    return time_pipe(system, nlp, inputs, batch_size)


def time_two_processes(system: System, nlp: Language, texts: list[str], batch_size: int) -> float:
    """Return the seconds until two warmed-up processes have each finished half of `texts`."""
    context = multiprocessing.get_context("fork")
    barrier = context.Barrier(3)

    def run_worker(shard: list[str]) -> None:
        docs = [nlp.make_doc(text) for text in shard]
        time_pipe(system, nlp, [nlp.make_doc(text) for text in shard], batch_size)
        gc.freeze()
        barrier.wait()
        time_pipe(system, nlp, docs, batch_size)
        barrier.wait()

    workers = [context.Process(target=run_worker, args=(texts[i::2],)) for i in range(2)]
    for worker in workers:
        worker.start()
    barrier.wait()
    start = time.perf_counter()
    barrier.wait()
    seconds = time.perf_counter() - start
    for worker in workers:
        worker.join()
    return seconds


def time_calls(nlp: Language, inputs: Iterable[str | Doc]) -> list[float]:
    """Return the seconds of a separate `nlp` call on each of `inputs`."""
    seconds = []
    for text in inputs:
        start = time.perf_counter()
        nlp(text)
        seconds.append(time.perf_counter() - start)
    return seconds


def measure_system(system: System, texts: dict[str, list[str]]) -> dict[str, float]:
    """Return the load time, memory, latency (ms) and throughput (words per second) of `system`."""
    set_core_count(1)
    tokenizer = spacy.blank("en").tokenizer
    start = time.perf_counter()
    nlp = system.load()
    nlp("She sold the old house.")
    results = {"load_seconds": time.perf_counter() - start}
    sentences = texts["sentences"]
    n_words = {text_type: sum(map(len, tokenizer.pipe(texts[text_type]))) for text_type in texts}

    def time_warm_pass(batch_size: int) -> float:
        return time_pipe(system, nlp, [nlp.make_doc(text) for text in sentences], batch_size)

    def measure_rate(time_pass: Callable[[], float], text_type: str = "sentences") -> float:
        return n_words[text_type] / sample_median(time_pass)

    time_pipe(system, nlp, sentences, nlp.batch_size)
    results["peak_megabytes"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    batch_size = max(BATCH_SIZES, key=lambda size: measure_rate(partial(time_warm_pass, size)))
    results["batch_size"] = batch_size

    for text_type in texts if system.is_main else ["sentences"]:
        # spaCy measures a batch in Docs. Rescale it to keep the number of words per batch.
        scaled_size = max(round(batch_size * len(texts[text_type]) / len(sentences)), 1)
        for source, tokenized in (("docs", True), ("strings", False)):
            time_pass = partial(
                time_cold_pass, system, texts[text_type], scaled_size, tokenized=tokenized
            )
            results[f"{text_type}_from_{source}"] = measure_rate(time_pass, text_type)
    latencies = 1000 * np.percentile(time_calls(nlp, sentences[:N_LATENCY_SENTENCES]), [50, 99])
    results["latency_median"], results["latency_p99"] = latencies.tolist()
    if system.is_main:
        arguments = system, nlp, sentences, batch_size
        results["warm_from_docs"] = measure_rate(partial(time_warm_pass, batch_size))
        results["warm_from_strings"] = measure_rate(partial(time_pipe, *arguments))
        os.sched_setaffinity(0, CORES[:2])
        results["two_processes"] = measure_rate(partial(time_two_processes, *arguments))
        set_core_count(2)
        results["two_threads"] = measure_rate(partial(time_warm_pass, batch_size))
    return results


if __name__ == "__main__":
    json.dump(measure_system(SYSTEMS[sys.argv[1]], json.load(sys.stdin)), sys.stdout)
