"""Conversion of predicted classes to spaCy's tags, parts of speech, lemmas and morphology."""

from collections.abc import Sequence
from weakref import finalize

import numpy as np
from spacy.attrs import IDX, IS_PUNCT, IS_SPACE, LEMMA, LOWER, MORPH, ORTH, POS, TAG
from spacy.parts_of_speech import IDS as POS_IDS
from spacy.strings import get_string_id
from spacy.vocab import Vocab

from ..dependency_rules.trees import Attributes, has_word
from ..inference.vocabulary import SyntaxVocabulary
from ..networks.labels import TreeColumn
from ..text.languages import get_language_rules
from ..text.lemmatization import lemmatize_word
from .predicted_syntax import SKIPPED_TOKEN_TAG, PredictedSyntax

# The tags of skipped tokens: whitespace, punctuation, and others such as a list item's number.
_FALLBACK_TAGS = ["_SP SPACE", "NFP PUNCT", "LS X"]
_MAX_CACHED_LEMMAS = 100_000
_CONTEXT_LENGTH = 4  # tokens from a contraction to its verb, as in "'d not yet left"
_MAX_UINT64 = 2**64 - 1


class _TagTables:
    """Lookup tables for one model. They hold strings, so they stay valid after a memory zone."""

    def __init__(self, vocabulary: SyntaxVocabulary) -> None:
        names = [*vocabulary.word_tags, *_FALLBACK_TAGS]
        self.tags = [name.rpartition(" ")[0] for name in names]
        self.tag_keys = np.array(list(map(get_string_id, self.tags)), np.uint64)
        self.pos_ids = np.array([POS_IDS[name.rpartition(" ")[2]] for name in names], np.uint64)
        self.rules = [vocabulary.lemma_rules.get(name, {}) for name in names]
        # By the sum of a word's hash and its tag's index. "" stands for the word itself.
        self.lemmas: dict[int, str] = {}


_tables: dict[int, _TagTables] = {}  # by the identity of a vocabulary, which is not hashable


def _get_tables(vocabulary: SyntaxVocabulary) -> _TagTables:
    if (tables := _tables.get(id(vocabulary))) is None:
        tables = _tables[id(vocabulary)] = _TagTables(vocabulary)
        finalize(vocabulary, _tables.pop, id(vocabulary), None)
    return tables


def compute_tag_attributes(
    syntax: PredictedSyntax, tokens: Attributes, vocabs: Sequence[Vocab]
) -> Attributes:
    """Return TAG, POS and LEMMA, and MORPH if the model predicts it.

    syntax: The prediction for a batch.
    tokens: The batch's ORTH, LOWER, IDX, IS_SPACE and IS_PUNCT.
    vocabs: The distinct vocabs of its Docs, to which the strings are added.
    """
    tables, tag_ids = _get_tables(syntax.vocabulary), syntax.tag_ids.astype(np.int64)
    is_skipped = tag_ids == SKIPPED_TOKEN_TAG
    if is_skipped.any():
        fallback_ids = np.where(tokens[IS_SPACE], 0, np.where(tokens[IS_PUNCT], 1, 2))
        tag_ids = np.where(is_skipped, len(syntax.vocabulary.word_tags) + fallback_ids, tag_ids)
    for i in np.bincount(tag_ids).nonzero()[0].tolist():
        for vocab in vocabs:
            vocab.strings.add(tables.tags[i])
    attributes = {TAG: tables.tag_keys[tag_ids], POS: tables.pos_ids[tag_ids]}
    attributes[LEMMA] = _compute_lemmas(tables, tokens[ORTH], tag_ids, vocabs)
    _resolve_contractions(attributes[LEMMA], tables, tokens, tag_ids, vocabs)
    if syntax.has_trees:
        morphs = [*syntax.vocabulary.morphs, ""]
        morph_ids = np.where(
            is_skipped, np.int64(len(morphs) - 1), syntax.words[:, TreeColumn.MORPH]
        )
        keys = np.zeros(len(morphs), np.uint64)
        for i in np.bincount(morph_ids).nonzero()[0].tolist():
            for vocab in vocabs:
                # After a memory zone, spaCy 3.8.2 keeps an analysis but not its string.
                vocab.strings.add(morphs[i] or "_")
                keys[i] = vocab.morphology.add(morphs[i])
        attributes[MORPH] = keys[morph_ids]
    return attributes


def _resolve_contractions(
    lemmas: np.ndarray,
    tables: _TagTables,
    tokens: Attributes,
    tag_ids: np.ndarray,
    vocabs: Sequence[Vocab],
) -> None:
    """Set the hashes `lemmas` [tokens] of the contractions whose lemma depends on the context."""
    rules = get_language_rules(vocabs[0].lang)
    if not len(indices := has_word(tokens[LOWER], rules.contractions).nonzero()[0]):
        return
    (doc_starts,) = np.append(tokens[IDX] == 0, True).nonzero()
    for i in indices.tolist():
        end = min(i + _CONTEXT_LENGTH, doc_starts[doc_starts.searchsorted(i, "right")])
        keys = tokens[LOWER][i:end].tolist()
        words = [
            next(vocab.strings[key] for vocab in vocabs if key in vocab.strings) for key in keys
        ]
        tags = [tables.tags[tag_id] for tag_id in tag_ids[i:end].tolist()]
        if lemma := rules.resolve_contraction(words, tags):
            for vocab in vocabs:
                lemmas[i] = vocab.strings.add(lemma)


def _compute_lemmas(
    tables: _TagTables, orths: np.ndarray, tag_ids: np.ndarray, vocabs: Sequence[Vocab]
) -> np.ndarray:
    """[tokens] Return the hash of each lemma. Each distinct (word, tag) is looked up once."""
    if len(tables.lemmas) > _MAX_CACHED_LEMMAS:
        tables.lemmas = {}
    cache, stores = tables.lemmas, [vocab.strings for vocab in vocabs]
    find_irregular_lemma = get_language_rules(vocabs[0].lang).find_irregular_lemma
    keys = (orths + tag_ids.view(np.uint64)).tolist()
    hashes = dict(zip(keys, tag_ids.tolist(), strict=True))  # each tag is replaced by the result
    for key, tag_id in hashes.items():
        hashes[key] = orth = (key - tag_id) & _MAX_UINT64
        if (lemma := cache.get(key)) is None:
            word = (stores[0] if orth in stores[0] else next(s for s in stores if orth in s))[orth]
            lemma = word
            if rules := tables.rules[tag_id]:
                irregular = find_irregular_lemma(word.lower(), tables.tags[tag_id])
                lemma = irregular or lemmatize_word(word, rules)
            lemma = cache[key] = "" if lemma == word else lemma
        if lemma:
            for strings in stores:
                hashes[key] = strings.add(lemma)
    return np.fromiter(map(hashes.__getitem__, keys), np.uint64, len(keys))
