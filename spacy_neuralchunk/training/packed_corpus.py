"""Labelled sentences as flat arrays, so that millions of tokens need no Docs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from ..inference.vocabulary import SyntaxVocabulary
from ..model.targets import Targets, find_unknown_indices
from ..model.tree_targets import select_rows
from ..networks.labels import UNKNOWN_LABEL, Spans, TreeColumn
from ..networks.layout import Ints, concatenate_ranges
from ..text.token_flags import Flags

SUBJECT_RELATIONS = ("nsubj", "nsubjpass", "csubj", "csubjpass", "expl")
_CLAUSE_COLUMNS = slice(TreeColumn.CLAUSE_STARTS, TreeColumn.CLAUSE_ENDS + 1)
_TOKEN_ARRAYS = ("word_ids", "has_space_after", "side_tags", "syntax")  # the last four fields


class WordTable:
    """Assigns consecutive IDs to distinct words. `words[i]` is the word with ID i."""

    def __init__(self) -> None:
        self._ids: dict[str, int] = {}
        self.words: list[str] = []
        self._conversions: dict[Callable[[str], str], Ints] = {}  # -1 until a word is converted

    def intern_words(self, words: Iterable[str]) -> Ints:
        """Return each word's ID.

        words: The words. New ones are added to the table.
        """
        ids = []
        for word in words:
            ids.append(self._ids.setdefault(word, len(self.words)))
            if ids[-1] == len(self.words):
                self.words.append(word)
        return np.array(ids, np.int64)

    def convert_words(self, word_ids: Ints, convert: Callable[[str], str]) -> Ints:
        """Return the IDs of the converted words.

        word_ids: The words' IDs.
        convert: Maps a word to its replacement. Its results are cached.
        """
        cached = self._conversions.get(convert, word_ids[:0])
        cached = np.pad(cached, (0, len(self.words) - len(cached)), constant_values=-1)
        new_ids = np.unique(word_ids[cached[word_ids] < 0])
        cached[new_ids] = self.intern_words([convert(self.words[i]) for i in new_ids.tolist()])
        self._conversions[convert] = cached
        return cached[word_ids]


@dataclass(frozen=True)
class PackedCorpus:
    """Concatenated sentences and their targets. Its length is the number of tokens.

    word_table: The table that `word_ids` index, which related corpora share.
    vocabulary: The names that `syntax` indexes. Empty without syntax heads.
    starts: [sentences + 1] The index of each sentence's first token, then the token count.
    spans: The gold spans, in token indices, sorted by start.
    word_ids: [tokens]
    has_space_after: [tokens]
    side_tags: [tokens, side tasks] As in `WordTargets`.
    syntax: [tokens, columns] As in `WordTargets`. A known head is in its dependent's sentence,
        and a sentence's clause brackets are either balanced or all unknown.
    """

    word_table: WordTable
    vocabulary: SyntaxVocabulary
    starts: Ints
    spans: Spans
    word_ids: Ints
    has_space_after: Flags
    side_tags: Ints
    syntax: Ints

    @classmethod
    def from_targets(
        cls,
        targets: Targets,
        has_space_after: Flags,
        word_table: WordTable,
        vocabulary: SyntaxVocabulary,
    ) -> "PackedCorpus":
        """Pack a batch, with one sentence for each of its training windows.

        targets: The batch's tokens and targets.
        has_space_after: [tokens] Whether whitespace follows the token.
        word_table: The table to add the words to.
        vocabulary: The model's syntax vocabulary.
        """
        sentences, windows, gold, word_targets, _ = targets
        # Each token of an unknown span becomes a span, so that no span crosses a sentence boundary.
        tokens = find_unknown_indices(gold)
        triples = np.column_stack([tokens, tokens + 1, np.full(len(tokens), UNKNOWN_LABEL)])
        known = gold.select(gold.label != UNKNOWN_LABEL)
        spans = Spans.concatenate([known, Spans.from_triples(triples)])
        corpus = cls(
            word_table,
            vocabulary,
            np.array([0, len(has_space_after)]),
            spans.select(spans.start.argsort(kind="stable")),
            word_table.intern_words(sentences.words)[sentences.word_ids],
            has_space_after,
            word_targets.side_tags.astype(np.int16),
            word_targets.syntax.astype(np.int16),
        )
        corpus = corpus._select_ranges(windows.start, windows.length)
        if corpus.syntax.size:
            corpus._mask_incomplete_targets()
        return corpus

    def _mask_incomplete_targets(self) -> None:
        """Mask the arcs and the clauses that cross a sentence boundary."""
        first, lengths, heads = self.starts[:-1], self.lengths, self.heads
        is_outside = (heads < first.repeat(lengths)) | (heads >= self.starts[1:].repeat(lengths))
        self.mask_arcs(is_outside)
        opens, closes = self.syntax[:, _CLAUSE_COLUMNS].T
        depth = np.cumsum(opens - closes)
        depth -= np.append(0, depth)[first].repeat(lengths)
        is_invalid = np.logical_or.reduceat((opens < 0) | (closes < 0) | (depth < 0), first)
        self.mask_clauses(np.flatnonzero(is_invalid | (depth[self.starts[1:] - 1] != 0)))

    @staticmethod
    def concatenate(parts: list["PackedCorpus"]) -> "PackedCorpus":
        """Concatenate corpora.

        parts: One or more corpora that share a `word_table`.
        """
        pairs = list(zip(parts, np.cumsum([0, *map(len, parts)]), strict=False))
        starts = np.concatenate([[0], *(part.starts[1:] + offset for part, offset in pairs)])
        spans = Spans.concatenate([part.spans.shift_by(offset) for part, offset in pairs])
        arrays = [np.concatenate([getattr(part, name) for part in parts]) for name in _TOKEN_ARRAYS]
        return PackedCorpus(parts[0].word_table, parts[0].vocabulary, starts, spans, *arrays)

    def __len__(self) -> int:
        return len(self.word_ids)

    @property
    def lengths(self) -> Ints:
        """[sentences] The number of tokens in each sentence."""
        return np.diff(self.starts)

    @property
    def heads(self) -> Ints:
        """[tokens] The index of each token's head. It is the token's own for a root or unknown."""
        return np.arange(len(self)) + self.syntax[:, TreeColumn.HEAD]

    def has_tag(self, *names: str) -> Flags:
        """Return a [tokens] mask of the tokens with one of the tags.

        names: Fine-grained tags or parts of speech.
        """
        tags = self.vocabulary.word_tags
        is_match = [not set(tag.rsplit(" ", 1)).isdisjoint(names) for tag in tags]
        return np.array([*is_match, False]).take(self.syntax[:, TreeColumn.TAG])  # -1 is unknown

    def has_relation(self, *names: str) -> Flags:
        """Return a [tokens] mask of the tokens with one of the relations to their heads.

        names: Dependency labels. One without a subtype, such as "nsubj", matches all subtypes.
        """
        relations = self.vocabulary.relations
        is_match = [name in names or name.partition(":")[0] in names for name in relations]
        return np.array([*is_match, False]).take(self.syntax[:, TreeColumn.RELATION])

    def set_arcs(self, dependents: Ints, heads: Ints, relation: str | None) -> None:
        """Attach tokens in place.

        dependents: Token indices.
        heads: The index of each one's head.
        relation: The label, or None for roots. One outside the vocabulary makes the arcs unknown.
        """
        relations = self.vocabulary.relations
        if relation is not None and relation not in relations:
            self.mask_arcs(dependents)
            return
        self.syntax[dependents, TreeColumn.RELATION] = relations.index(relation) if relation else 0
        self.syntax[dependents, TreeColumn.HEAD] = heads - dependents

    def mask_arcs(self, tokens: Flags | Ints) -> None:
        """Make heads and relations unknown, in place.

        tokens: A [tokens] mask, or token indices.
        """
        self.syntax[tokens, TreeColumn.RELATION] = UNKNOWN_LABEL
        self.syntax[tokens, TreeColumn.HEAD] = 0

    def mask_clauses(self, sentences: Ints) -> None:
        """Make clauses unknown, in place.

        sentences: Sentence indices.
        """
        self.syntax[self.find_token_indices(sentences), _CLAUSE_COLUMNS] = UNKNOWN_LABEL

    def find_token_indices(self, sentences: Ints) -> Ints:
        """Return the indices of all tokens of some sentences.

        sentences: Sentence indices.
        """
        return concatenate_ranges(self.starts[sentences], self.lengths[sentences])

    def has_word(self, *words: str) -> Flags:
        """Return a [tokens] mask of the tokens that equal one of the words.

        words: The exact token texts.
        """
        return np.logical_or.reduce(
            [self.word_ids == i for i in self.word_table.intern_words(words)]
        )

    def make_mask(self, indices: Ints) -> Flags:
        """Return a [tokens] mask.

        indices: The tokens at which it is true.
        """
        mask = np.zeros(len(self), bool)
        mask[indices] = True
        return mask

    def find_sentence_indices(self, indices: Ints) -> Ints:
        """Return the index of each token's sentence.

        indices: Token indices.
        """
        return self.starts.searchsorted(indices, "right") - 1

    def map_words(self, tokens: Flags | Ints, convert: Callable[[str], str]) -> "PackedCorpus":
        """Replace words in place, and return this corpus.

        tokens: A [tokens] mask, or token indices.
        convert: Maps a word to its replacement. It is called once for each distinct word.
        """
        self.word_ids[tokens] = self.word_table.convert_words(self.word_ids[tokens], convert)
        return self

    def select_sentences(self, indices: Ints) -> "PackedCorpus":
        """Return a copy with the selected sentences.

        indices: Sentence indices, in the new order. They may repeat.
        """
        starts = self.starts[indices]
        return self._select_ranges(starts, self.starts[indices + 1] - starts)

    def drop_tokens(self, is_dropped: Flags) -> "PackedCorpus":
        """Return a copy without some tokens. Spans and clauses shrink to their remaining tokens.

        A token whose head is dropped gets an unknown head.

        is_dropped: [tokens] The tokens to drop. Spans and sentences that become empty go too.
        """
        kept, new_index = np.flatnonzero(~is_dropped), np.append(0, np.cumsum(~is_dropped))
        start, end = new_index[self.spans.start], new_index[self.spans.end]
        spans = self.spans._replace(start=start, end=end).select(start < end)
        result = self._select_tokens(kept, np.unique(new_index[self.starts]), spans)
        if not result.syntax.size:
            return result
        result = replace(result, syntax=(syntax := select_rows(self.syntax, kept)))
        heads = kept + syntax[:, TreeColumn.HEAD]
        syntax[:, TreeColumn.HEAD] = new_index[heads] - np.arange(len(kept))
        result.mask_arcs(np.flatnonzero(is_dropped[heads]))
        syntax[result.starts[:-1], TreeColumn.STARTS_SENTENCE] = UNKNOWN_LABEL
        return result

    def insert_dependents(
        self, tokens: Ints, word: str, relation: str
    ) -> tuple["PackedCorpus", Ints]:
        """Insert a word directly after some tokens, within their spans and clauses.

        tokens: Token indices, in ascending order. Each becomes the head of the word after it.
        word: The text to insert. It has the tags of its head.
        relation: The label of the new arcs.
        Returns a copy, and the indices of the inserted tokens in it.
        """
        counts = 1 + self.make_mask(tokens)
        new_index, sources = np.append(0, counts.cumsum()), np.arange(len(self)).repeat(counts)
        spans = self.spans._replace(
            start=new_index[self.spans.start], end=new_index[self.spans.end]
        )
        result, inserted = (
            self._select_tokens(sources, new_index[self.starts], spans),
            new_index[tokens] + 1,
        )
        syntax = result.syntax
        syntax[:, TreeColumn.HEAD] = new_index[self.heads[sources]] - np.arange(len(sources))
        result.set_arcs(inserted, inserted - 1, relation)
        syntax[inserted, TreeColumn.STARTS_SENTENCE] = 0
        for rows, column in (
            (inserted, TreeColumn.CLAUSE_STARTS),
            (inserted - 1, TreeColumn.CLAUSE_ENDS),
        ):
            syntax[rows, column] = syntax[rows, column].clip(max=0)
        result.word_ids[inserted] = self.word_table.intern_words([word])
        result.has_space_after[inserted - 1] = False
        return result, inserted

    def _select_ranges(self, start: Ints, length: Ints) -> "PackedCorpus":
        """Return a copy with one sentence for each range of tokens."""
        starts, first_span = np.append(0, length.cumsum()), self.spans.start.searchsorted(start)
        n_spans = self.spans.start.searchsorted(start + length) - first_span
        spans = self.spans.select(concatenate_ranges(first_span, n_spans))
        spans = spans.shift_by((starts[:-1] - start).repeat(n_spans))
        return self._select_tokens(concatenate_ranges(start, length), starts, spans)

    def _select_tokens(self, indices: Ints, starts: Ints, spans: Spans) -> "PackedCorpus":
        arrays = [getattr(self, name).take(indices, 0) for name in _TOKEN_ARRAYS]
        return PackedCorpus(self.word_table, self.vocabulary, starts, spans, *arrays)
