"""The token attributes of a batch of Docs: those that they have, and those that are predicted."""

from collections.abc import Collection, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from spacy import attrs
from spacy.attrs import DEP, HEAD, IDX, IS_SPACE, LEMMA, MORPH, POS, SENT_START, TAG
from spacy.tokens import Doc

from ..dependency_rules.chunk_heads import attach_modifiers
from ..dependency_rules.trees import Attributes, Trees, read_attributes
from ..networks.heads.roles import Column
from ..networks.layout import Ints, concatenate_ranges
from ..text.token_flags import Flags
from .predicted_syntax import SKIPPED_TOKEN_TAG, PredictedSyntax
from .sentence_trees import compute_tree_attributes
from .syntax_columns import DerivedColumns
from .tagging import compute_tag_attributes

TAG_ATTRIBUTES = [TAG, POS, LEMMA, MORPH]
_WRITABLE = [*TAG_ATTRIBUTES, SENT_START, DEP]  # HEAD is written with DEP
_READ = [*_WRITABLE, HEAD, IDX, IS_SPACE, attrs.IS_PUNCT, attrs.ORTH, attrs.LOWER, attrs.SPACY]
# spaCy derives sentence starts from a tree in at most 12 passes, too few if its arcs often cross.
_MAX_RELIABLE_TREE_SIZE = 20


class ChunkBounds(NamedTuple):
    """Disjoint chunks, as parallel arrays of indices in the tokens of a batch."""

    start: Ints
    end: Ints
    is_noun_phrase: Flags

    @classmethod
    def from_triples(cls, triples: Sequence[tuple[int, int, bool]]) -> "ChunkBounds":
        """Build the arrays from `triples` of the fields."""
        start, end, is_noun_phrase = np.array(triples, np.int64).reshape(-1, 3).T
        return cls(start, end, is_noun_phrase > 0)

    def find_starts(self, n_tokens: int) -> Flags:
        """[n_tokens] Flag each token that does not continue a chunk."""
        starts = np.ones(n_tokens, bool)
        starts[concatenate_ranges(self.start + 1, self.end - self.start - 1)] = False
        return starts


class TokenAnnotations:
    """Collects the predicted attributes of `docs`, which must have at least one token in all.

    existing: The attributes of the Docs, including those that `write_attributes` has set.
    """

    def __init__(self, docs: Sequence[Doc]) -> None:
        self.docs, self._sizes = docs, np.array(list(map(len, docs)))
        self.doc_offsets = [0, *accumulate(map(len, docs))]
        self.existing, self._predicted = read_attributes(docs, _READ), Attributes()
        self._vocabs = list({id(doc.vocab): doc.vocab for doc in docs}.values())
        self._firsts = np.array(self.doc_offsets[:-1])[self._sizes > 0]
        is_set = np.array([self.existing[attribute] for attribute in _WRITABLE]) != 0
        is_set[_WRITABLE.index(SENT_START), self._firsts] = False  # spaCy sets it in every Doc
        self._is_annotated = None  # [writable attributes, docs] unless it is all false
        if is_set.any():
            self._is_annotated = np.zeros((len(_WRITABLE), len(docs)), bool)
            self._is_annotated[:, self._sizes > 0] = np.logical_or.reduceat(is_set, self._firsts, 1)

    def _find_annotated_tokens(self, attribute: int) -> Flags:
        """[tokens] Flag the tokens of each Doc that came with `attribute`."""
        if self._is_annotated is None:
            return np.zeros(self.doc_offsets[-1], bool)
        return self._is_annotated[_WRITABLE.index(attribute)].repeat(self._sizes)

    def add_sentence_starts(
        self, starts: Flags | None, syntax: PredictedSyntax | None, chunks: ChunkBounds | None
    ) -> Flags:
        """Add the sentence starts, and return their flags [tokens]. A Doc keeps its own.

        starts: [tokens] The starts at which the input was split, or None if it was not.
        syntax: If given, and the input was split, its run-on starts are added.
        chunks: The chunks, which a run-on start must not split.
        """
        flags, firsts = np.zeros(self.doc_offsets[-1], bool), self._firsts
        if starts is not None and syntax and (run_ons := syntax.find_run_on_starts()).any():
            starts = starts | (run_ons & chunks.find_starts(len(flags)) if chunks else run_ons)
        if starts is not None and starts.any():
            # Whitespace belongs to the preceding sentence, or at a Doc's start to the first one.
            (visible,) = np.append(self.existing[IS_SPACE] == 0, True).nonzero()
            flags = np.append(flags, False)
            flags[visible[visible.searchsorted(starts.nonzero()[0])]] = True
            flags[visible[visible.searchsorted(firsts)]] = False
            flags = flags[:-1]
        if self._is_annotated is not None:
            is_annotated = self._find_annotated_tokens(SENT_START)
            flags = np.where(is_annotated, self.existing[SENT_START] == 1, flags)
        flags[firsts] = True
        self._predicted[SENT_START] = np.where(flags, 1, -1).view(np.uint64)
        return flags

    def add_trees(self, syntax: PredictedSyntax, starts: Flags) -> None:
        """Add the tags of `syntax`, and a tree for each of the sentences at `starts` [tokens]."""
        self._predicted |= compute_tag_attributes(syntax, self.existing, self._vocabs)
        pos = self._predicted[POS]
        self._predicted |= compute_tree_attributes(syntax, pos, starts, self._vocabs)

    def add_syntax(
        self, syntax: PredictedSyntax, starts: Flags, chunks: ChunkBounds
    ) -> dict[Column, np.ndarray]:
        """Add the tags of a prediction, and its trees if it has any.

        syntax: The prediction.
        starts: [tokens] The sentence starts, including each Doc's first token.
        chunks: The chunks, whose noun phrases become subtrees where that is possible.
        Returns the columns of a `Syntax`.
        """
        is_skipped = syntax.tag_ids == SKIPPED_TOKEN_TAG
        if not syntax.has_trees:
            self._predicted |= compute_tag_attributes(syntax, self.existing, self._vocabs)
            tags = np.where(is_skipped, SKIPPED_TOKEN_TAG, self._predicted[POS].view(np.int64))
            return dict(zip(Column, syntax.words.T, strict=True)) | {Column.TAG: tags}
        self.add_trees(syntax, starts)
        chunk_ids = (chunks.find_starts(len(starts)) | starts).cumsum()
        is_noun_phrase = np.zeros(len(starts) + 1, bool)
        is_noun_phrase[chunk_ids[chunks.start]] = chunks.is_noun_phrase
        trees = Trees(self.existing | self._predicted, self._vocabs[0])
        head = attach_modifiers(trees, chunk_ids, is_noun_phrase[chunk_ids])
        self._predicted[HEAD] = (head - trees.index).view(np.uint64)
        return self.build_columns(is_skipped, chunk_ids)

    def write_attributes(self, attributes: Collection[int]) -> None:
        """Write those of `attributes` that are predicted to each Doc that lacks them.

        DEP includes HEAD and SENT_START, since spaCy derives the sentences from the tree.
        """
        requested = [name for name in _WRITABLE if name in attributes and name in self._predicted]
        if self._is_annotated is None:
            self._write_docs(requested, range(len(self.docs)))
        else:
            is_missing = ~self._is_annotated[list(map(_WRITABLE.index, requested))]
            doc_indices: dict[tuple[int, ...], list[int]] = {}
            for i, flags in enumerate(is_missing.T.tolist()):
                missing = tuple(name for name, flag in zip(requested, flags, strict=True) if flag)
                doc_indices.setdefault(missing, []).append(i)
            for missing, indices in doc_indices.items():
                self._write_docs(list(missing), indices)
        if DEP in requested:
            is_parsed = self._find_annotated_tokens(DEP)
            for name in (HEAD, DEP):
                self.existing[name] = np.where(
                    is_parsed, self.existing[name], self._predicted[name]
                )

    def _write_docs(self, attributes: list[int], doc_indices: Sequence[int]) -> None:
        if not attributes:
            return
        has_tree, offsets = DEP in attributes, self.doc_offsets
        attributes = [*attributes, HEAD] if has_tree else attributes
        table = np.array([self._predicted[name] for name in attributes]).T
        for i in doc_indices:
            doc, start, end = self.docs[i], offsets[i], offsets[i + 1]
            doc.from_array(attributes, table[start:end])  # type: ignore[arg-type]
            if has_tree and end - start > _MAX_RELIABLE_TREE_SIZE:
                starts = self._predicted[SENT_START][start:end]
                doc.from_array([SENT_START], starts)  # type: ignore[arg-type]

    def select_parses(self) -> tuple[Attributes, Flags]:
        """Return the attributes that the rules read, and a mask [tokens] of the Docs' own parses.

        A Doc's own parse is preferred if the rules know its labels. The prediction supplies what
        that parse lacks.
        """
        selected, is_parsed = self.existing | self._predicted, self._find_annotated_tokens(DEP)
        if not is_parsed.any():
            return selected, is_parsed
        if len(self._vocabs) > 1:
            self._share_labels()
        trees = Trees(self.existing, self._vocabs[0])
        is_parsed &= trees.find_known_schemes(self.doc_offsets).repeat(self._sizes)
        for name in (HEAD, DEP, POS, LEMMA, MORPH):
            is_kept = is_parsed & self._find_annotated_tokens(DEP if name == HEAD else name)
            selected[name] = np.where(is_kept, self.existing[name], selected[name])
        return selected, is_parsed

    def _share_labels(self) -> None:
        """Add the labels of every Doc to the first vocab, which `Trees` reads."""
        for token in (token for doc in self.docs for token in doc):
            self._vocabs[0].strings.add(token.dep_)
            self._vocabs[0].morphology.add(str(token.morph))

    def build_columns(self, is_skipped: Flags, chunk_ids: Ints) -> DerivedColumns:
        """Return the columns of a `Syntax`, which are derived from `select_parses`.

        is_skipped: [tokens] Whitespace and markup.
        chunk_ids: [tokens] An increasing ID that the tokens of each chunk share.
        """
        attributes, _ = self.select_parses()
        tags = np.where(is_skipped, SKIPPED_TOKEN_TAG, attributes[POS].view(np.int64))
        return DerivedColumns(tags, partial(Trees, attributes, self._vocabs[0]), chunk_ids)
