"""The `clause_finder` component."""

from bisect import bisect_left
from collections.abc import Iterable

from spacy.language import Language
from spacy.tokens import Doc, Span

from ..errors import NeuralChunkError
from ..evaluation.scorer import Scorer, build_score_weights
from ..model.thinc_model import SpanModel
from ..spans.chunks import CHUNKS_KEY, CLAUSES_KEY, get_flat_key
from ..spans.groups import create_group
from .base import DEFAULT_CONFIG, SpanPipe, get_span_pipes
from .flat_view import find_flat_segments
from .prediction import Prediction

_LABEL = "S"  # of the flat view's segments
_DEFAULT_MODEL = {"@architectures": "spacy_neuralchunk.DefaultClauseFinder.v1"}


@Language.factory(
    "clause_finder",
    assigns=["doc.spans"],
    default_config={
        "model": _DEFAULT_MODEL,
        "spans_key": CLAUSES_KEY,
        "max_words": None,
        **DEFAULT_CONFIG,
    },
    default_score_weights=build_score_weights(CLAUSES_KEY),
)
class ClauseFinder(SpanPipe):
    """Writes nested clauses to `doc.spans[spans_key]`, and the flat view beside them.

    max_words: If given, a longer segment of the flat view is split at its weakest attachments.
    The other parameters are those of `SpanPipe`.
    """

    default_key = CLAUSES_KEY
    nested = True

    def __init__(
        self,
        nlp: Language,
        name: str,
        model: SpanModel,
        spans_key: str,
        split_sentences: bool,
        tuned: bool,
        scorer: Scorer | None,
        max_words: int | None = None,
    ) -> None:
        if max_words is not None and max_words < 1:
            raise NeuralChunkError(f"max_words must be at least 1 or null, not {max_words}.")
        super().__init__(nlp, name, model, spans_key, split_sentences, tuned, scorer)
        self.max_words = max_words

    def _list_chunk_keys(self) -> set[str]:
        pipes = get_span_pipes(nlp) if (nlp := self._get_pipeline()) else []
        return {CHUNKS_KEY, *(pipe.spans_key for pipe in pipes if not pipe.nested)}

    def _needs_syntax(self) -> bool:
        return True  # for the flat view

    def set_annotations(self, docs: Iterable[Doc], prediction: Prediction | None) -> None:
        """Write the clauses and the flat view of `prediction` to `docs`."""
        super().set_annotations(docs := list(docs), prediction)
        if prediction is None:
            return
        spans, sentences = prediction.spans, prediction.sentences
        keys = self._list_chunk_keys() if self.max_words else ()
        edges = find_flat_segments(
            sentences, spans.start, spans.end, prediction.syntax, self.max_words, keys
        )
        starts, ends = (edge.tolist() for edge in edges)
        key, offsets = get_flat_key(self.spans_key), sentences.doc_offsets.tolist()
        bounds = [bisect_left(starts, offset) for offset in offsets]
        for doc, offset, a, b in zip(docs, offsets, bounds, bounds[1:], strict=False):
            flat = [Span(doc, starts[i] - offset, ends[i] - offset, _LABEL) for i in range(a, b)]
            doc.spans[key] = create_group(doc, key, flat, {})
