"""Vectorized augmentation of packed corpora."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from ...networks.labels import UNKNOWN_LABEL, TreeColumn
from ...networks.layout import Ints, concatenate_ranges
from ...text.token_flags import Flags
from ..packed_corpus import SUBJECT_RELATIONS, PackedCorpus
from .base import FINAL_PUNCTUATION, JOINERS, Augmenter, find_compound_prefixes
from .boundaries import (
    abbreviate_final_words,
    abbreviate_inner_words,
    exclaim_quotations,
    find_ambiguous_endings,
)

# The probability of each separator in a run-on sentence. None keeps the final punctuation.
_SEPARATORS = {"": 0.35, ",": 0.35, None: 0.1, "...": 0.06, "-": 0.03, ";": 0.02, ":)": 0.02}
_SEPARATORS |= dict.fromkeys("👍😍😡🙂😂👎🔥", 0.01)
_RUN_ON_RATE, _SHORT_RUN_ON_RATE, _RUN_ON_LOWER_CASE_RATE = 0.03, 0.3, 0.4
_AMBIGUOUS_RUN_ON_RATE = 0.8
_MAX_SHORT_LENGTH = 14  # tokens
_IMPERATIVE_RATE, _VERB_SWAP_RATE, _LIST_ITEM_RATE = 0.2, 0.5, 0.015
_ARTICLE_DROP_RATE, _IMPERATIVE_ARTICLE_DROP_RATE, _COMMA_DROP_RATE = 0.02, 0.5, 0.45
_MIN_IMPERATIVE_LENGTH = 4  # tokens; a shorter one is ambiguous with a noun phrase


@dataclass
class BatchAugmenter(Augmenter[PackedCorpus, Flags]):
    """Augments all sentences of a corpus at once, and may modify its arrays in place.

    Masks have the shape [sentences]. A parsed corpus also gets syntactic transformations, whose
    rates are fixed.

    rng: The source of all random draws.
    """

    rng: np.random.Generator
    # The base-form verbs of all corpora so far.
    _verb_ids: Ints = field(default_factory=lambda: np.zeros(0, np.int64), init=False)

    def rewrite_tokens(self, text: PackedCorpus, is_typed: Flags) -> PackedCorpus:
        text = _join_compounds(text, is_typed)
        if not text.syntax.size:  # The others need a parse to keep the labels correct.
            return text
        text = self._drop_articles_and_commas(self._make_imperatives(text))
        text = self._make_list_items(self._swap_verbs(text))
        for rewrite in (abbreviate_final_words, abbreviate_inner_words, exclaim_quotations):
            text = rewrite(text, self.rng)
        return self._make_run_ons(text)

    def _sample_mask(self, text: PackedCorpus, probability: float | np.ndarray) -> Flags:
        return self.rng.random(len(text.starts) - 1) < probability

    def _sample_case_masks(self, text: PackedCorpus) -> tuple[Flags, Flags, Flags]:
        draws, rate = self.rng.random(len(text.starts) - 1), self.rates.headline_case / 2
        return draws < self.rates.lower_case, draws > 1 - rate, abs(draws - 0.5) < rate / 2

    def _map_words(
        self, text: PackedCorpus, mask: Flags, convert: Callable[[str], str]
    ) -> PackedCorpus:
        return text.map_words(mask.repeat(text.lengths), convert)

    def _drop_final_punctuation(self, text: PackedCorpus, mask: Flags) -> PackedCorpus:
        is_last = text.make_mask(text.starts[1:][mask & (text.lengths > 1)] - 1)
        return text.drop_tokens(is_last & text.has_word(*FINAL_PUNCTUATION))

    def _make_imperatives(self, text: PackedCorpus) -> PackedCorpus:
        """Reduce sentences to a final infinitive clause, since corpora have few imperatives."""
        heads, relations = text.heads, text.syntax[:, TreeColumn.RELATION]
        objects = np.flatnonzero(text.has_relation("dobj", "obj"))
        has_object = text.make_mask(heads[objects[heads[objects] < objects]])
        verbs = np.flatnonzero(text.has_tag("VB") & text.has_tag("VERB") & has_object)
        sentence = text.find_sentence_indices(verbs)
        is_selected = (verbs > text.starts[sentence]) & (heads[verbs] <= verbs)
        is_selected &= self._sample_mask(text, _IMPERATIVE_RATE)[sentence]
        is_selected[:-1] &= sentence[:-1] != sentence[1:]  # only a sentence's last infinitive
        verbs, sentence = verbs[is_selected], sentence[is_selected]

        # The words after the verb must all be in its subtree, and none may be a subject.
        lengths = text.starts[sentence + 1] - verbs - 1
        rest, owner = concatenate_ranges(verbs + 1, lengths), np.arange(len(verbs)).repeat(lengths)
        is_detached = heads[rest] < verbs[owner]
        is_excluded = is_detached & ~text.has_relation("punct")[rest]
        is_excluded |= text.has_relation(*SUBJECT_RELATIONS)[rest] | (relations[rest] == 0)
        is_selected = np.bincount(owner[is_excluded], minlength=len(verbs)) == 0
        is_detached &= is_selected[owner]
        text.set_arcs(rest[is_detached], verbs[owner[is_detached]], "punct")
        has_inner_clause = np.isin(
            np.arange(len(verbs)), owner[text.syntax[rest, TreeColumn.CLAUSE_STARTS] != 0]
        )[is_selected]
        verbs, sentence = verbs[is_selected], sentence[is_selected]
        text.set_arcs(verbs, verbs, None)
        text.syntax[verbs, TreeColumn.MORPH] = UNKNOWN_LABEL  # the mood changes

        start, end = text.starts[sentence], text.starts[sentence + 1]
        text.syntax[text.find_token_indices(sentence), TreeColumn.CLAUSE_STARTS :] = 0
        text.syntax[verbs, TreeColumn.CLAUSE_STARTS] = 1
        text.syntax[end - 1, TreeColumn.CLAUSE_ENDS] = 1
        text.mask_clauses(sentence[has_inner_clause])  # or the clauses were unknown already
        dropped = concatenate_ranges(start, verbs - start)
        return text.map_words(verbs, str.capitalize).drop_tokens(text.make_mask(dropped))

    def _swap_verbs(self, text: PackedCorpus) -> PackedCorpus:
        """Replace the first word of imperatives, preferring verbs that also occur as nouns."""
        is_base_form, first = text.has_tag("VB") & text.has_tag("VERB"), text.starts[:-1]
        is_imperative = is_base_form[first] & (text.lengths >= _MIN_IMPERATIVE_LENGTH)
        first = first[is_imperative & self._sample_mask(text, _VERB_SWAP_RATE)]
        first = first[text.has_tag("NOUN", "ADJ", "DET")[first + 1]]
        if len(first):
            self._verb_ids = np.union1d(self._verb_ids, text.word_ids[is_base_form])
            ambiguous_ids = np.intersect1d(self._verb_ids, text.word_ids[text.has_tag("NN")])
            choices = np.append(self._verb_ids, ambiguous_ids.repeat(3))
            text.word_ids[first] = self.rng.choice(choices, len(first))
        return text.map_words(first, str.capitalize)

    def _make_list_items(self, text: PackedCorpus) -> PackedCorpus:
        """Reduce sentences to one noun phrase, as in a list or a heading."""
        start, end = text.spans.start, text.spans.end
        if len(start) < 2 or (start[1:] < end[:-1]).any():
            return text  # Nested spans are clauses.
        sentence = text.find_sentence_indices(end - 1)
        is_selected = self._sample_mask(text, _LIST_ITEM_RATE)[sentence] & (text.spans.label > 0)
        start, end, sentence = start[is_selected], end[is_selected], sentence[is_selected]
        start = start + text.has_relation("det")[start]
        is_selected = text.has_tag("NOUN")[end - 1] & (end - start > 1)
        is_selected &= text.has_tag("NOUN", "ADJ", "VERB").take(start, mode="clip")
        is_selected[is_selected] = (
            _find_range_heads(text, start[is_selected], end[is_selected]) >= 0
        )
        sentence, first_span = np.unique(sentence[is_selected], return_index=True)
        start, end = start[is_selected][first_span], end[is_selected][first_span]
        roots = _find_range_heads(text, start, end)
        text.set_arcs(roots, roots, None)
        text.mask_clauses(sentence)  # Corpora differ on whether a fragment is a clause.
        is_kept = text.make_mask(concatenate_ranges(start, end - start))
        text.map_words(start[::2], str.capitalize)
        return text.drop_tokens(text.make_mask(text.find_token_indices(sentence)) & ~is_kept)

    def _drop_articles_and_commas(self, text: PackedCorpus) -> PackedCorpus:
        """Drop articles, as in a recipe or a headline, and commas after introductory phrases."""
        first, lengths = text.starts[:-1], text.lengths
        is_article = text.has_tag("DET") & text.has_relation("det")
        is_article[first] = False
        is_imperative = text.has_tag("VB")[first]
        rate = np.where(is_imperative, _IMPERATIVE_ARTICLE_DROP_RATE, _ARTICLE_DROP_RATE)
        is_article &= self._sample_mask(text, rate).repeat(lengths)

        is_comma = text.has_word(",")
        n_commas = np.cumsum(is_comma, dtype=np.int64)
        is_comma &= n_commas - n_commas[first].repeat(lengths) == 1  # the sentence's first comma
        heads, is_subject = text.heads, text.has_relation(*SUBJECT_RELATIONS)
        is_subject &= text.syntax[heads, TreeColumn.RELATION] == 0  # of the main clause
        n_subjects = np.append(0, np.cumsum(is_subject))
        is_comma &= n_subjects[:-1] == n_subjects[first].repeat(lengths)
        has_introduction = text.has_tag("ADP", "SCONJ", "ADV")[first]
        is_comma &= (has_introduction & self._sample_mask(text, _COMMA_DROP_RATE)).repeat(lengths)
        return text.drop_tokens((is_article | is_comma) & ~text.make_mask(heads))  # only leaves

    def _make_run_ons(self, text: PackedCorpus) -> PackedCorpus:
        """Join adjacent sentences into run-on sentences and comma splices."""
        is_short = text.lengths <= _MAX_SHORT_LENGTH
        is_parsed = text.syntax[text.starts[:-1], TreeColumn.TAG] >= 0
        rate = np.where(is_short & np.roll(is_short, 1), _SHORT_RUN_ON_RATE, _RUN_ON_RATE)
        follows_ambiguous = np.roll(find_ambiguous_endings(text), 1)
        rate[follows_ambiguous] = _AMBIGUOUS_RUN_ON_RATE
        is_joined = self._sample_mask(text, rate) & is_parsed  # to the previous sentence
        is_joined &= np.roll(is_parsed & (text.lengths > 1), 1)
        is_joined[0] = False
        is_joined[2:] &= ~(is_joined[1:-1] & is_joined[:-2])  # at most three sentences in one
        first = text.starts[:-1][is_joined]

        choices = np.array(list(_SEPARATORS), object)
        separators = self.rng.choice(choices, len(first), p=list(_SEPARATORS.values()))
        separators[~text.has_word(*FINAL_PUNCTUATION)[first - 1]] = None
        is_replaced = separators.astype(bool)
        replaced = first[is_replaced] - 1
        text.word_ids[replaced] = text.word_table.intern_words(separators[is_replaced])
        text.syntax[replaced, : TreeColumn.RELATION] = UNKNOWN_LABEL
        is_splice = np.isin(separators, [",", ";", "-"])
        is_lower = is_splice | (self.rng.random(len(first)) < _RUN_ON_LOWER_CASE_RATE)
        is_lower &= ~follows_ambiguous[is_joined]
        keeps_case = text.has_tag("PROPN") | text.has_word("I")
        text.map_words(first[is_lower & ~keeps_case[first]], str.lower)
        text.syntax[first, TreeColumn.STARTS_SENTENCE] = ~is_splice
        _join_trees(text, np.flatnonzero(is_joined)[is_splice])
        text = replace(text, starts=text.starts[np.append(~is_joined, True)])
        return text.drop_tokens(text.make_mask(first[separators == ""] - 1))


def _join_trees(text: PackedCorpus, sentences: Ints) -> None:
    """Make one tree of each of `sentences` and the one before, as a comma splice is annotated."""
    roots = np.flatnonzero(text.syntax[:, TreeColumn.RELATION] == 0)
    root_by_sentence = np.full(len(text.lengths), -1)
    root_by_sentence[text.find_sentence_indices(roots)] = roots
    left, right = root_by_sentence[sentences - 1], root_by_sentence[sentences]
    separators, is_known = text.starts[sentences] - 1, (left >= 0) & (right >= 0)
    unknown = np.concatenate([array[~is_known] for array in (left, right, separators)])
    left, right, separators = left[is_known], right[is_known], separators[is_known]
    if "dobj" in text.vocabulary.relations:  # the scheme of spaCy's English pipelines
        text.set_arcs(left, right, "ccomp")
    else:  # Universal Dependencies
        text.set_arcs(right, left, "parataxis")
    is_root = separators == left
    text.set_arcs(separators[~is_root], right[~is_root], "punct")
    text.mask_arcs(unknown[unknown >= 0])
    text.mask_clauses(np.append(sentences - 1, sentences))


def _find_range_heads(text: PackedCorpus, start: Ints, end: Ints) -> Ints:
    """Return each token range's one word that is a root or has its head outside, or else -1."""
    tokens, owner = (
        concatenate_ranges(start, end - start),
        np.arange(len(start)).repeat(end - start),
    )
    heads = tokens + text.syntax[tokens, TreeColumn.HEAD]
    is_head = (heads < start[owner]) | (heads >= end[owner])
    is_head |= text.syntax[tokens, TreeColumn.RELATION] == 0
    result = np.full(len(start), -1)
    result[owner[is_head]] = tokens[is_head]
    return np.where(np.bincount(owner[is_head], minlength=len(start)) == 1, result, -1)


def _join_compounds(text: PackedCorpus, is_typed: Flags) -> PackedCorpus:
    """Merge each compound into its last token, except in the sentences that `is_typed` selects.

    The merged token has the tag and the arc of the compound's head, and all its dependents.
    """
    is_boundary = np.zeros(len(text) + 1, bool)
    is_boundary[text.starts] = is_boundary[text.spans.start] = is_boundary[text.spans.end] = True
    is_joiner = text.has_word(*JOINERS) & ~is_typed.repeat(text.lengths)
    is_prefix = find_compound_prefixes(is_joiner, text.has_space_after, is_boundary)
    first, last = np.flatnonzero(np.diff(is_prefix, prepend=False)).reshape(-1, 2).T
    lengths = last + 1 - first
    tokens = concatenate_ranges(first, lengths)
    parts = map(text.word_table.words.__getitem__, text.word_ids[tokens].tolist())
    compounds = ["".join(islice(parts, length)) for length in lengths.tolist()]
    text.word_ids[last] = text.word_table.intern_words(compounds)
    if text.syntax.size:
        sources, index = _find_range_heads(text, first, last + 1), np.arange(len(text))
        merged_index = index.copy()
        merged_index[tokens] = last.repeat(lengths)
        heads = merged_index[text.heads]
        heads[last] = heads[sources]
        text.syntax[last, : TreeColumn.HEAD] = text.syntax[sources, : TreeColumn.HEAD]
        text.syntax[:, TreeColumn.HEAD] = heads - index
        text.syntax[last[sources < 0], : TreeColumn.RELATION] = UNKNOWN_LABEL
        text.mask_arcs(last[sources < 0])
    return text.drop_tokens(is_prefix)
