"""Finding the tokens that the regular expressions of a lexicon match."""

import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence

from spacy.tokens import Doc

from ...errors import NeuralChunkError
from ...text.patterns import MAX_PATTERN_COUNT, BoundedPattern
from ...text.sentences import SentenceBatch


class PatternMatcher:
    """Searches each sentence. As in Rasa, a match covers every token that it overlaps.

    patterns: The regular expressions of each label.
    """

    def __init__(self, patterns: Mapping[str, Sequence[str]]) -> None:
        if (count := sum(map(len, patterns.values()))) > MAX_PATTERN_COUNT:
            raise NeuralChunkError(f"There are {count} regexes. The limit is {MAX_PATTERN_COUNT}.")
        self._labels = {
            BoundedPattern(source): label
            for label, sources in patterns.items()
            for source in sources
        }

    def find_matches(self, sentences: SentenceBatch) -> Iterator[tuple[int, int, str]]:
        """Yield the first and the last visible token and the label of each match in `sentences`.

        After a timeout a pattern is skipped for the rest of that Doc, and for no other Doc.
        """
        positions, doc_offsets = sentences.positions.tolist(), sentences.doc_offsets.tolist()
        doc_index = None
        for first, length in zip(
            sentences.starts.tolist(), sentences.lengths.tolist(), strict=True
        ):
            if (index := bisect_right(doc_offsets, positions[first]) - 1) != doc_index:
                doc_index, labels = index, dict(self._labels)
            doc, offset, stop = sentences.docs[index], doc_offsets[index], first + length
            # The text includes the adjacent tokens that the network ignores, such as a "#".
            lower = max(positions[first - 1] + 1, offset) if first else offset
            upper = positions[stop] if stop < len(positions) else doc_offsets[-1]
            start = _find_word_start(doc, positions[first] - offset, lower - offset)
            span = doc[start : upper - offset]
            tokens = [doc[position - offset] for position in positions[first:stop]]
            starts = [token.idx - span.start_char for token in tokens]
            ends = [token.idx - span.start_char + len(token) for token in tokens]
            text = span.text.rstrip()
            for pattern, label in list(labels.items()):
                if (matches := pattern.find_matches(text)) is None:
                    del labels[pattern]
                    warnings.warn(
                        f"The regex '{pattern.source:.80}' of '{label}' timed out, and is ignored "
                        "for that text. Remove its nested or overlapping repetitions.",
                        stacklevel=1,
                    )
                for match_start, match_end in matches or ():
                    i, j = bisect_right(ends, match_start), bisect_left(starts, match_end)
                    if i < j:
                        yield first + i, first + j - 1, label


def _find_word_start(doc: Doc, index: int, min_index: int) -> int:
    """Return the first token from `min_index` that no whitespace separates from token `index`."""
    while index > min_index and not (doc[index - 1].whitespace_ or doc[index - 1].is_space):
        index -= 1
    return index
