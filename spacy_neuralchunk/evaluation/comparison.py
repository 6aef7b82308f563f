"""Aligning each example's predicted spans with its gold spans."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from spacy.tokens import Doc
from spacy.training import Example

from ..io.locations import Location
from ..spans.alignment import Gold, convert_to_chunks, get_intent, read_gold
from ..spans.chunks import Chunk
from ..spans.groups import MERGED, get_aligned_group, get_span_scores


@dataclass
class Comparison:
    """The gold and predicted annotation of one example. All offsets are tokens of `doc`.

    doc: The predicted Doc.
    reference: The gold Doc, which has the text of `doc`.
    original: The gold Doc as it was read. Detokenization may have rewritten it as `reference`.
    key: The span group.
    gold: The gold spans that align with token boundaries.
    predicted: The predicted spans that are scored.
    indices: The index of each of `predicted` in its span group.
    scores: The score of each of `predicted`, or an empty list if a score is missing.
    unreachable: The misaligned gold spans that count as missed.
    n_unscored: The number of misaligned gold spans that count as unknown.
    gold_intent: The gold intent, or "".
    intent: The predicted intent, or "".
    location: Where `original` was read from, if that is known.
    """

    doc: Doc
    reference: Doc
    original: Doc
    key: str
    gold: list[Chunk]
    predicted: list[Chunk]
    indices: list[int]
    scores: list[float]
    unreachable: list[Chunk]
    n_unscored: int
    gold_intent: str = ""
    intent: str = ""
    location: Location | None = None

    @property
    def is_intent_scored(self) -> bool:
        """Whether there are a gold intent and intent probabilities."""
        return bool(self.gold_intent and self.doc.cats)

    @property
    def intent_score(self) -> float:
        """The highest intent probability, or 0 if there is none."""
        return max(self.doc.cats.values(), default=0.0)

    @cached_property
    def scores_by_span(self) -> dict[Chunk, float]:
        """The score of each predicted span. It is empty if a score is missing."""
        return dict(zip(self.predicted, self.scores, strict=False))

    @property
    def is_correct(self) -> list[bool]:
        """Whether each predicted span is a gold span."""
        gold = set(self.gold)
        return [span in gold for span in self.predicted]


def compare_examples(
    examples: Iterable[Example], key: str, *, strict: bool = False
) -> list[Comparison]:
    """Compare each annotated example. Wrong predictions that overlap unknown tokens are ignored.

    examples: Examples with predictions. Those without gold spans under `key` are skipped.
    key: The span group.
    strict: Whether a gold span that is misaligned with the predicted tokens counts as missed
        instead of unknown.
    """
    pairs = ((example, read_gold(example, key)) for example in examples)
    return [_compare_example(example, gold, key, strict) for example, gold in pairs if gold]


def _compare_example(example: Example, gold: Gold, key: str, strict: bool) -> Comparison:
    doc = example.predicted
    group = get_aligned_group(doc, key) if key in doc.spans else None
    # After `merge_chunks` the tokens are the prediction, so a misalignment is its error.
    is_strict = strict or (group is not None and MERGED in group.attrs)
    unscored = [] if is_strict else gold.misaligned
    unknown = {i for start, end, _ in gold.unknown + unscored for i in range(start, end)}
    gold_spans = set(gold.spans)
    predicted = {
        index: chunk
        for index, span in enumerate(group or ())
        for chunk in convert_to_chunks(doc, [span])
        if chunk in gold_spans or unknown.isdisjoint(range(chunk.start, chunk.end))
    }
    scores = [] if group is None else get_span_scores(group)
    return Comparison(
        doc=doc,
        reference=example.reference,
        original=example.reference,
        key=key,
        gold=gold.spans,
        predicted=list(predicted.values()),
        indices=list(predicted),
        scores=[] if None in scores else [scores[i] or 0.0 for i in predicted],
        unreachable=gold.misaligned if is_strict else [],
        n_unscored=len(unscored),
        gold_intent=get_intent(example.reference) or "",
        intent=get_intent(doc) or "",
    )
