"""The flat view, which splits each sentence into self-contained segments."""

from collections.abc import Iterable
from itertools import product

import numpy as np
from spacy.attrs import IS_PUNCT, IS_SPACE

from ..dependency_rules.segments import compute_cut_costs, find_segment_starts
from ..dependency_rules.trees import Trees, read_attributes
from ..networks.heads.roles import Column
from ..text.normalization import OPENING_PUNCTUATION, normalize_word
from ..text.sentences import BatchIndices, SentenceBatch, VisibleIndices
from ..text.token_flags import Flags
from .predicted_syntax import PredictedSyntax
from .segment_length import select_cuts
from .token_annotations import TokenAnnotations

_CLAUSE_SEPARATORS = frozenset({",", ";", ":", "--", "-", "..."})
_BRACKET_COST = 4  # added to that of a cut inside brackets
_LEADING_PUNCTUATION = OPENING_PUNCTUATION | {"$", "#", "@", "“", "‘", "«"}


def find_flat_segments(
    sentences: SentenceBatch,
    starts: BatchIndices,
    ends: BatchIndices,
    syntax: PredictedSyntax | None,
    max_words: int | None = None,
    chunk_keys: Iterable[str] = (),
) -> tuple[BatchIndices, BatchIndices]:
    """Return the starts and the ends of the segments, both of shape [segments].

    sentences: The batch.
    starts, ends: [clauses] The boundaries of the clauses. In a Doc with neither a parse nor
        `syntax`, a segment ends at a separator between two clauses.
    syntax: The batch's predicted syntax. A Doc's own parse takes precedence over its trees.
    max_words: If given, longer segments are split.
    chunk_keys: The span groups whose spans such a split must not cut.
    """
    if not len(sentences.positions):
        return sentences.positions, sentences.positions
    if syntax and not syntax.has_trees:
        trees, is_cut = None, syntax.words[:, Column.STARTS_SEGMENT] > 0
    else:
        trees, is_cut, is_parsed = _find_tree_cuts(sentences, syntax)
    if syntax:
        is_cut |= syntax.find_run_on_starts()
    else:
        is_cut = np.where(is_parsed, is_cut, _find_separator_cuts(sentences, starts, ends))
    (cuts,) = is_cut[sentences.positions].nonzero()
    bounds = np.append(sentences.starts, len(sentences.positions))
    if len(cuts):
        cuts, words, in_brackets = _adjust_cuts(sentences, cuts)
        bounds = np.union1d(bounds, cuts[~in_brackets[words]])
    if max_words is not None and np.diff(bounds).max() > max_words:
        trees = trees or Trees.from_docs(sentences.docs)
        cuts = _find_length_cuts(sentences, bounds, trees, max_words, chunk_keys)
        bounds = np.union1d(bounds, cuts)
    starts, ends = sentences.map_to_batch(bounds[:-1], bounds[1:])
    return starts[starts < ends], ends[starts < ends]


def _find_tree_cuts(
    sentences: SentenceBatch, syntax: PredictedSyntax | None
) -> tuple[Trees, Flags, Flags]:
    """Return the trees, and masks [tokens] of the segment starts and of the Docs' own parses."""
    annotations, offsets = TokenAnnotations(sentences.docs), sentences.doc_offsets
    starts = annotations.add_sentence_starts(syntax.sentence_starts if syntax else None, None, None)
    run_ons = syntax.find_run_on_starts() if syntax else np.zeros(offsets[-1], bool)
    if syntax:
        annotations.add_trees(syntax, starts | run_ons)
    attributes, is_parsed = annotations.select_parses()
    trees = Trees(attributes, sentences.docs[0].vocab)
    return trees, find_segment_starts(trees, starts | run_ons & ~is_parsed), is_parsed


def _find_separator_cuts(
    sentences: SentenceBatch, starts: BatchIndices, ends: BatchIndices
) -> Flags:
    """[tokens] Flag each clause start that follows a clause and a separator."""
    starts, ends = sentences.positions.searchsorted([starts, ends])
    cuts, is_cut = np.intersect1d(starts, ends + 1), np.zeros(sentences.doc_offsets[-1], bool)
    words = (normalize_word(sentences.words[i]) for i in sentences.word_ids[cuts - 1].tolist())
    is_cut[sentences.positions[cuts]] = [word in _CLAUSE_SEPARATORS for word in words]
    return is_cut


def _find_length_cuts(
    sentences: SentenceBatch,
    bounds: VisibleIndices,
    trees: Trees,
    max_words: int,
    chunk_keys: Iterable[str],
) -> VisibleIndices:
    """Return the cuts that split each segment between `bounds` that has over `max_words`."""
    positions = sentences.positions
    attributes = read_attributes(sentences.docs, [IS_PUNCT, IS_SPACE])
    # A cut needs whitespace or a dash, so "wasn't" and "well-known" stay whole.
    is_allowed = np.append(0, (trees.has_space_after | (attributes[IS_SPACE] > 0)).cumsum())
    is_allowed = np.append(False, np.diff(is_allowed[positions]) > 0)
    is_allowed[1:] |= trees.has_text(("--", "—"))[positions[:-1]]
    continues_chunk = np.zeros(len(trees.index), bool)
    for key, (doc, offset) in product(
        chunk_keys, zip(sentences.docs, sentences.doc_offsets.tolist(), strict=False)
    ):
        for span in doc.spans.get(key, ()):
            continues_chunk[offset + span.start + 1 : offset + span.end] = True
    is_allowed &= ~continues_chunk[positions]

    cuts, words, in_brackets = _adjust_cuts(sentences, np.arange(len(positions)))
    costs = compute_cut_costs(trees)[positions[words]] + _BRACKET_COST * in_brackets[cuts]
    cuts, costs = cuts[is_allowed[cuts]], costs[is_allowed[cuts]]
    word_offsets = np.append(0, (attributes[IS_PUNCT][positions] == 0).cumsum())
    selected: list[int] = []
    for i in (np.diff(word_offsets[bounds]) > max_words).nonzero()[0].tolist():
        inner = slice(*cuts.searchsorted([bounds[i] + 1, bounds[i + 1]]))
        options = [bounds[i], *cuts[inner].tolist(), bounds[i + 1]]
        offsets, option_costs = word_offsets[options].tolist(), [0, *costs[inner].tolist(), 0]
        selected += [options[j] for j in select_cuts(offsets, option_costs, max_words)]
    return np.array(selected, np.int64)


def _adjust_cuts(
    sentences: SentenceBatch, cuts: VisibleIndices
) -> tuple[VisibleIndices, VisibleIndices, Flags]:
    """Move each cut so that only opening punctuation starts a segment, and drop those that would
    create a segment without a word.

    Returns the cuts, the first word after each, and a mask of the tokens inside brackets.
    """
    is_punctuation = sentences.is_punctuation[sentences.word_ids]
    (words,), (punctuation,) = (~is_punctuation).nonzero(), is_punctuation.nonzero()
    texts = map(sentences.words.__getitem__, sentences.word_ids[punctuation].tolist())
    sentence_ids = sentences.starts.searchsorted(punctuation, "right").tolist()
    in_brackets, is_leading = np.zeros((2, len(is_punctuation) + 1), bool)
    open_brackets: list[int] = []
    current_id, in_quotes = 0, False
    for i, text, sentence_id in zip(punctuation.tolist(), texts, sentence_ids, strict=True):
        if text in (",", "."):
            continue
        if sentence_id != current_id:
            current_id, in_quotes, open_brackets = sentence_id, False, []
        if (normalized := normalize_word(text)) == "(":
            open_brackets.append(i)
        elif normalized == ")" and open_brackets:
            in_brackets[open_brackets.pop() + 1 : i + 1] = True
        in_quotes ^= normalized == '"'
        is_leading[i] = text in _LEADING_PUNCTUATION or text == '"' and in_quotes

    following = np.unique(words.searchsorted(cuts))
    following = following[(following > 0) & (following < len(words))]
    previous, cuts = words[following - 1], words[following]
    previous_ids, ids = sentences.starts.searchsorted([previous, cuts], "right")
    words = cuts[previous_ids == ids]
    (not_leading,) = (~is_leading).nonzero()
    cuts = not_leading[not_leading.searchsorted(words) - 1] + 1
    return cuts, words, in_brackets
