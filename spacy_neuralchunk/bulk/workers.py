"""Mapping a job over a stream of batches in a process pool."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from typing import Any, TypeVar

import torch

from ..errors import NeuralChunkError

T = TypeVar("T")
R = TypeVar("R")

_BATCHES_PER_WORKER = 2  # one running and one queued; more would only use memory
_job: Any = None  # set once in each worker process


def map_in_order(job: Callable[[T], R], batches: Iterable[T], n_workers: int | None) -> Iterator[R]:
    """Yield `job(batch)` for each batch, in order and with bounded memory.

    job: A picklable function, which is sent to each worker once.
    batches: Its arguments, consumed lazily.
    n_workers: The number of single-threaded processes. With 1 or None the job runs in this
        process, and None leaves torch's thread count unchanged.
    """
    if n_workers == 1:
        torch.set_num_threads(1)
    if n_workers is None or n_workers == 1:
        yield from map(job, batches)
        return
    pool = ProcessPoolExecutor(n_workers, initializer=_start_worker, initargs=(job,))
    pending: deque[Future[R]] = deque()
    try:
        for batch in batches:
            pending.append(pool.submit(_run_job, batch))
            if len(pending) >= _BATCHES_PER_WORKER * n_workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BrokenProcessPool:
        hint = f"It may have run out of memory. Try fewer than --workers {n_workers}."
        raise NeuralChunkError(f"A worker process was killed. {hint}") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(job: object) -> None:
    global _job
    _job = job
    torch.set_num_threads(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _run_job(batch: object) -> Any:
    return _job(batch)
