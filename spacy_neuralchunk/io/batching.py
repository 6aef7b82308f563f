"""Splitting a stream into batches."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def iterate_batches(
    items: Iterable[T], get_size: Callable[[T], int], max_items: int, max_size: int
) -> Iterator[list[T]]:
    """Yield consecutive batches, each ending with the item that reaches either limit.

    items: The stream, which is consumed lazily.
    get_size: Returns the size of an item.
    max_items: The maximum number of items in a batch.
    max_size: The total size at which a batch ends. Its last item may exceed it.
    """
    batch, size = [], 0
    for item in items:
        batch.append(item)
        size += get_size(item)
        if len(batch) >= max_items or size >= max_size:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
