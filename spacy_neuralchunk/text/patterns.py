"""Users' regular expressions, with bounds on their size and their matching time."""

import random
import re
import time
from collections.abc import Iterator
from itertools import chain, islice

from ..compat import RegexGroup, parse_regex
from ..errors import NeuralChunkError

MAX_PATTERN_COUNT = 500
_MAX_NODE_COUNT = 10_000  # `regex` unrolls the mandatory repetitions when it compiles
_BASE_TIMEOUT, _TIMEOUT_PER_CHARACTER = 0.01, 0.000005  # seconds
_SAMPLE_COUNT, _MAX_SAMPLE_LENGTH, _MAX_OPTIONAL_REPETITIONS = 200, 200, 4


class BoundedPattern:
    """A case-insensitive regular expression. Raises NeuralChunkError if it is invalid or too large.

    source: The expression, in the syntax of `re`.
    """

    def __init__(self, source: str) -> None:
        import regex  # unlike `re`, it has a timeout; only models with patterns pay for the import

        self.source = source
        try:
            if _count_unrolled_nodes(parse_regex(source)) > _MAX_NODE_COUNT:
                raise re.error(f"its repetitions expand to over {_MAX_NODE_COUNT:,} elements")
            self._compiled = regex.compile(source, regex.IGNORECASE | regex.VERSION0)
        except (re.error, regex.error, OverflowError, RecursionError) as error:
            raise NeuralChunkError(f"The regex '{source:.80}' is invalid: {error}.") from None

    def find_matches(self, text: str) -> list[tuple[int, int]] | None:
        """Return the offsets of the non-empty matches in `text`, or None after a timeout."""
        timeout, deadline = _BASE_TIMEOUT + _TIMEOUT_PER_CHARACTER * len(text), None
        # The library's clock also runs while the thread is preempted. A timeout counts only if
        # further attempts use as much CPU time, so the result does not depend on the system's load.
        while deadline is None or time.thread_time() < deadline:
            try:
                matches = self._compiled.finditer(text, timeout=timeout, concurrent=False)
                return [match.span() for match in matches if match[0]]
            except TimeoutError:
                deadline = deadline or time.thread_time() + timeout
        return None

    def generate_values(self) -> list[str]:
        """Return random texts that match in full, the same on each call. There may be none."""
        tree, generator = parse_regex(self.source), random.Random(0)
        values = []
        for _ in range(_SAMPLE_COUNT):
            text = "".join(islice(_generate_characters(tree, generator), _MAX_SAMPLE_LENGTH))
            if (matches := self.find_matches(text)) is None:
                return []
            if matches == [(0, len(text))] and text.strip() and text.isprintable():
                values.append(text)
        return sorted(set(values))


def _count_unrolled_nodes(node: RegexGroup | str) -> int:
    """A repetition has one copy of its body for each mandatory iteration, and one for the rest."""
    if isinstance(node, str):
        return 1
    copy_count = max(node.min_count + (node.max_count > node.min_count), 1)
    return 1 + copy_count * sum(map(_count_unrolled_nodes, chain(*node.alternatives)))


def _generate_characters(node: RegexGroup | str, generator: random.Random) -> Iterator[str]:
    """Yields "" for a node that consumes no text, so that a limit on the items bounds the time."""
    if isinstance(node, str):
        yield node and generator.choice(node)
        return
    yield ""
    max_count = min(node.max_count, node.min_count + _MAX_OPTIONAL_REPETITIONS)
    for _ in range(generator.randint(node.min_count, max_count)):
        for child in generator.choice(node.alternatives):
            yield from _generate_characters(child, generator)
