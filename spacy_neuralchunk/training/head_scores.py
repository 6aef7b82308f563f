"""Scoring and calibrating the heads that a chunker trains beside its own: syntax and clauses."""

from collections.abc import Sequence

import numpy as np
from spacy.tokens import Doc
from spacy.training import Example

from ..dependency_rules.parses import is_parsed
from ..inference.predictor import Predictor
from ..model.calibration import fit_calibration
from ..model.checkpoint import Checkpoint
from ..model.tree_targets import build_tree_targets
from ..networks.labels import TreeColumn
from ..networks.layout import Bools, Floats
from ..pipeline.base import SpanPipe
from ..spans.chunks import CLAUSES_KEY
from ..text.sentences import SentenceBatch, TokenTable


def score_syntax(pipe: SpanPipe, docs: Sequence[Doc]) -> dict[str, float]:
    """Return the percentages `tags`, `uas` and `las`, or nothing without heads or parses.

    pipe: The trained component.
    docs: The references, whose tokens and sentence boundaries are given. Punctuation is scored.
    """
    checkpoint, docs = pipe.checkpoint, list(filter(is_parsed, docs))
    if not (docs and checkpoint.has_syntax_heads and checkpoint.vocabulary.syntax.relations):
        return {}
    sentences, predictor = _split_references(checkpoint, docs), _make_predictor(checkpoint)
    predicted = predictor.predict(sentences, None, None, 1, with_syntax=True).syntax
    examples = [Example(doc, doc) for doc in docs]
    expected = build_tree_targets(examples, checkpoint.vocabulary.syntax, sentences.positions)
    expected = expected[:, : TreeColumn.HEAD + 1]
    is_equal = np.asarray(predicted)[:, : TreeColumn.HEAD + 1] == expected
    has_head = expected[:, TreeColumn.RELATION] >= 0
    is_attached = is_equal[has_head, TreeColumn.HEAD]
    return {
        "tags": 100 * float(is_equal[:, TreeColumn.TAG].mean()),
        "uas": 100 * float(is_attached.mean()),
        "las": 100 * float((is_attached & is_equal[has_head, TreeColumn.RELATION]).mean()),
    }


def score_clauses(pipe: SpanPipe, docs: Sequence[Doc]) -> dict[str, float]:
    """Return the percentage `clause_f1`, or nothing without a clause head or gold clauses.

    pipe: The trained chunker.
    docs: The references, whose tokens and sentence boundaries are given.
    """
    if (result := _predict_clauses(pipe, docs)) is None:
        return {}
    _, is_correct, gold_count = result
    return {"clause_f1": 200 * int(is_correct.sum()) / max(len(is_correct) + gold_count, 1)}


def calibrate_clauses(pipe: SpanPipe, docs: Sequence[Doc]) -> None:
    """Fit the checkpoint's `clause_calibration`, if there are a clause head and gold clauses.

    pipe: The trained chunker.
    docs: Held-out gold Docs.
    """
    if (result := _predict_clauses(pipe, docs)) and len(result[1]):
        pipe.checkpoint.clause_calibration = fit_calibration(*result[:2])


def _predict_clauses(pipe: SpanPipe, docs: Sequence[Doc]) -> tuple[Floats, Bools, int] | None:
    """Return each prediction's log-probabilities and correctness, and the gold clause count."""
    docs = [doc for doc in docs if CLAUSES_KEY in doc.spans]
    if not getattr(pipe.checkpoint.config, "clause_width", 0) or pipe.model.layers or not docs:
        return None
    finder = pipe.checkpoint.extract_clause_finder()
    sentences = _split_references(finder, docs)
    finder.network.to(pipe.checkpoint.network.device)
    spans = _make_predictor(finder).predict(sentences, None, None, 1).spans
    bounds = [
        (offset + span.start, offset + span.end)
        for doc, offset in zip(docs, sentences.doc_offsets.tolist(), strict=False)
        for span in doc.spans[CLAUSES_KEY]
    ]
    gold = set(map(tuple, sentences.positions.searchsorted(bounds).tolist()))
    pairs = zip(spans.start.tolist(), spans.end.tolist(), strict=True)
    is_correct = np.array([pair in gold for pair in pairs], bool)
    return spans.decision_log_probabilities, is_correct, len(gold)


def _split_references(checkpoint: Checkpoint, docs: Sequence[Doc]) -> SentenceBatch:
    """Split `docs` at their annotated sentence starts."""
    starts = np.concatenate([doc.to_array("SENT_START") == 1 for doc in docs])
    punctuation = checkpoint.vocabulary.visible_punctuation
    return TokenTable(docs).split_sentences(starts, keep_punctuation=punctuation, keep_markup=False)


def _make_predictor(checkpoint: Checkpoint) -> Predictor:
    nested = checkpoint.task.nested
    return Predictor(checkpoint.network, checkpoint.vocabulary, tuned=False, nested=nested)
