"""`Packed.v1`: batches of ready targets, so that a training step builds and aligns no Docs."""

import random
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np
from numpy.random import Generator
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import registry

from ...corpus.docs import load_docs
from ...errors import NeuralChunkError
from ...inference.batching import SequenceWindows
from ...inference.features import build_word_features
from ...io.batching import iterate_batches
from ...model.checkpoint import Checkpoint
from ...model.targets import PackedBatch, Targets, build_targets
from ...networks.encoders.words import WordFeatures
from ...networks.labels import WordTargets
from ...networks.layout import Ints
from ...pipeline.base import SpanPipe
from ...tasks.registry import TASKS
from ...text.sentences import SentenceBatch, TokenTable
from ..augmentation.batches import BatchAugmenter
from ..augmentation.substitution import WordSubstituter
from ..packed_corpus import PackedCorpus, WordTable
from ..readers import BATCHES_PER_POOL, LabelledReader, list_labelled_files
from .oversampling import compute_repeat_counts
from .packed_cache import PackedCache, compute_checksum

_MAX_POOL_SIZE = 250_000  # tokens; larger arrays exceed the CPU's cache
_TOKENS_PER_PART = 50_000  # The Docs are converted to arrays in parts, to bound memory.


@dataclass
class PackedReader(LabelledReader):
    """Holds both corpora in memory as arrays, and yields augmented batches without end.

    gold_share: The fraction of the tokens that are gold.
    batch_size: The approximate number of tokens in a batch.
    sort_by_length: Whether a batch has sentences of similar length, which is faster on a CPU.
    substitution: The probability that a rare open-class word of a parsed gold sentence is replaced
        with another of the same tag.
    rare_word_dropout: A word with frequency n loses its embedding with probability
        `rare_word_dropout / (rare_word_dropout + n)`. A model with static vectors ignores it.
    """

    gold_share: float = 0.1
    batch_size: int = 1500
    sort_by_length: bool = True
    substitution: float = 0.0
    rare_word_dropout: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.substitution <= 1:
            raise NeuralChunkError(
                f"substitution is {self.substitution}: expected 0 <= value <= 1."
            )
        if (value := self.rare_word_dropout) <= 0:
            raise NeuralChunkError(f"rare_word_dropout is {value}: expected a positive value.")

    def __call__(self, nlp: Language) -> Iterator[Example]:
        """Yield one Example for each batch, or the gold Examples if `nlp` is not initialized.

        nlp: A pipeline with one chunker or clause finder.
        """
        (_, pipe), *others = nlp.pipeline
        if others or not isinstance(pipe, SpanPipe) or pipe.model.layers or pipe.shim.config.given:
            raise NeuralChunkError(
                f"Packed.v1 cannot train the pipeline {nlp.pipe_names}: expected one chunker or "
                "clause finder, without a tok2vec or given tags. Use Mixed.v1."
            )
        TASKS[pipe.shim.network_name].check_packed_training()
        if not pipe.shim.is_initialized:
            yield from self.gold(nlp)
            return
        rng = np.random.default_rng(random.getrandbits(64))
        gold, labelled = self.load_corpora(nlp, pipe)
        size = min(self.batch_size * BATCHES_PER_POOL, _MAX_POOL_SIZE)
        size, counts = max(size, self.batch_size), compute_repeat_counts(labelled)
        gold_pools = _sample_pools(gold, np.ones_like(gold.lengths), size * self.gold_share, rng)
        if self.substitution and labelled.syntax.size:
            substituter = WordSubstituter(labelled, self.substitution, rng)
            gold_pools = map(substituter.substitute_words, gold_pools)
        labelled_pools = _sample_pools(labelled, counts, size * (1 - self.gold_share), rng)
        augmenter, doc = BatchAugmenter(self.gold, rng), Doc(nlp.vocab, words=["packed"])
        features = _FeatureCache(pipe.checkpoint, gold.word_table, self.rare_word_dropout)
        for parts in zip(gold_pools, labelled_pools, strict=False):
            pool, _ = augmenter.augment(PackedCorpus.concatenate(list(parts)))
            for batch in _split_pool(pool, self.batch_size, self.sort_by_length, rng):
                reference = PackedBatch(nlp.vocab, words=["packed"])
                reference.targets = _convert_to_targets(batch, doc, features)
                yield Example(doc, reference)

    def load_corpora(self, nlp: Language, pipe: SpanPipe) -> tuple[PackedCorpus, PackedCorpus]:
        """Return the gold and the labelled corpus. Both are cached in `labelled`.

        nlp: The pipeline.
        pipe: Its initialized component.
        """
        cache, reader = PackedCache(self.labelled), self.gold
        examples = self._iterate_labelled_examples(nlp)
        labelled = cache.load_or_pack_corpus(pipe, None, partial(_pack_examples, examples, pipe))
        forms = chain(reader.iterate_all_forms(nlp), reader.iterate_lower_case_forms(nlp))
        tokenizer = [
            nlp.lang,
            nlp.config["nlp"]["tokenizer"],
            nlp.config["initialize"]["before_init"],
        ]
        source = [compute_checksum(reader.read_docs(nlp)), tokenizer]
        source += [bool(reader.typed), bool(reader.lower_case)]
        gold = cache.load_or_pack_corpus(pipe, source, partial(_pack_examples, forms, pipe))
        word_ids = labelled.word_table.intern_words(gold.word_table.words)[gold.word_ids]
        return replace(gold, word_table=labelled.word_table, word_ids=word_ids), labelled

    def iterate_all_forms(self, nlp: Language) -> Iterator[Example]:
        """Yield all gold and labelled texts, unaugmented.

        nlp: The pipeline that is initialized.
        """
        return chain(self.gold.iterate_all_forms(nlp), self._iterate_labelled_examples(nlp))

    def _iterate_labelled_examples(self, nlp: Language) -> Iterator[Example]:
        for path in list_labelled_files(self.labelled):
            yield from (Example(doc, doc) for doc in load_docs(path, nlp.vocab))


make_packed_reader = registry.readers("spacy_neuralchunk.Packed.v1")(PackedReader)


class _FeatureCache:
    """Computes the features of each word of a `WordTable` once, when a batch first has it."""

    def __init__(self, checkpoint: Checkpoint, table: WordTable, rare_word_dropout: float) -> None:
        self._checkpoint, self._table, self._dropout = checkpoint, table, rare_word_dropout
        self._arrays: list[np.ndarray] = []
        self._is_cached = np.zeros(0, bool)

    def look_up_features(self, word_ids: Ints) -> WordFeatures[np.ndarray] | None:
        config, vocabulary = self._checkpoint.config, self._checkpoint.vocabulary
        if config.static_width:  # The vectors of all words would take too much memory.
            return None
        if len(self._is_cached) < len(self._table.words):
            padding = len(self._table.words) * 3 // 2 - len(self._is_cached)
            self._is_cached = np.pad(self._is_cached, (0, padding))
            self._arrays = [np.concatenate([a, _allocate_rows(a, padding)]) for a in self._arrays]
        if len(new_ids := word_ids[~self._is_cached[word_ids]]):
            words = [self._table.words[i] for i in new_ids.tolist()]
            new = build_word_features(words, config, vocabulary, np.zeros((len(words), 0), "f"))
            counts = vocabulary.words.counts_by_id[new.word_ids]
            new = new._replace(rarity=self._dropout / (self._dropout + counts))
            self._arrays = self._arrays or [_allocate_rows(a, len(self._is_cached)) for a in new]
            for array, rows in zip(self._arrays, new, strict=True):
                array[new_ids] = rows
            self._is_cached[new_ids] = True
        return WordFeatures(*(array.take(word_ids, 0) for array in self._arrays))


def _allocate_rows(template: np.ndarray, row_count: int) -> np.ndarray:
    return np.zeros((row_count, *template.shape[1:]), template.dtype)


def _pack_examples(examples: Iterable[Example], pipe: SpanPipe) -> PackedCorpus:
    parts, table, vocabulary = [], WordTable(), pipe.checkpoint.vocabulary.syntax
    for batch in iterate_batches(examples, len, _TOKENS_PER_PART, _TOKENS_PER_PART):
        with warnings.catch_warnings(action="ignore"):  # A teacher predicts a few overlong chunks.
            targets = build_targets(batch, pipe.spans_key, pipe.checkpoint, split_sentences=True)
        tokens = TokenTable([example.predicted for example in batch])
        has_space_after = tokens.has_gap_after()[targets.sentences.positions]
        parts.append(PackedCorpus.from_targets(targets, has_space_after, table, vocabulary))
    return PackedCorpus.concatenate(parts)


def _sample_pools(
    corpus: PackedCorpus, repeat_counts: Ints, n_tokens: float, rng: Generator
) -> Iterator[PackedCorpus]:
    """Yield pools of about `n_tokens` from shuffled epochs, with each sentence's repeat count."""
    epoch = np.arange(len(repeat_counts)).repeat(repeat_counts)
    n_sentences, order = round(n_tokens / corpus.lengths[epoch].mean()), epoch[:0]
    while True:
        while len(order) < n_sentences:
            order = np.append(order, rng.permutation(epoch))
        yield corpus.select_sentences(order[:n_sentences])
        order = order[n_sentences:]


def _split_pool(
    pool: PackedCorpus, size: int, sort_by_length: bool, rng: Generator
) -> Iterator[PackedCorpus]:
    """Yield batches of equal size, near `size` tokens, in random order."""
    keys = rng.uniform(0.9, 1.1, len(pool.lengths))
    order = (keys * pool.lengths if sort_by_length else keys).argsort()
    batch_count = max(round(len(pool) / size), 1)
    batch_indices = (pool.lengths[order].cumsum() - 1) * batch_count // len(pool)
    batches = np.split(order, np.flatnonzero(np.diff(batch_indices)) + 1)
    return (pool.select_sentences(batches[i]) for i in rng.permutation(len(batches)))


def _convert_to_targets(batch: PackedCorpus, doc: Doc, features: _FeatureCache) -> Targets:
    distinct, word_ids = np.unique(batch.word_ids, return_inverse=True)
    windows = SequenceWindows.from_sentences(batch.starts[:-1], batch.lengths)
    sentences = SentenceBatch(
        docs=[doc],
        doc_offsets=np.array([0, len(batch)]),
        words=list(map(batch.word_table.words.__getitem__, distinct.tolist())),
        is_punctuation=np.zeros(len(distinct), bool),  # Training does not read it.
        word_ids=word_ids,
        positions=np.arange(len(batch)),
        starts=windows.start,
        lengths=windows.length,
        hyphens=[],
    )
    side_tags, syntax = batch.side_tags.astype(np.int64), batch.syntax.astype(np.int64)
    word_targets = WordTargets(side_tags, syntax, syntax[:, :0])
    return Targets(
        sentences, windows, batch.spans, word_targets, features.look_up_features(distinct)
    )
