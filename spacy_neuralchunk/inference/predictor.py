"""Predicting spans, syntax and intents for a batch of sentences."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch

from ..networks.base import SpanNetwork
from ..networks.encoders.words import WordFeatures
from ..networks.labels import Spans
from ..networks.layout import Array, Backend, Floats, Ints, Rows, concatenate_ranges, rebuild_tuple
from ..text.sentences import SentenceBatch
from . import batching
from .batching import SequenceWindows
from .features import Inputs, build_inputs, build_word_features
from .onnx.backend import OnnxBackend, warn_of_fallback
from .sharing import JointEncoder, SharedOutput, has_same_encoder
from .torch_backend import TorchBackend
from .vocabulary import Vocabulary
from .word_cache import WordCache

# The encoder is fastest on small batches without padding. A decoder call has a fixed overhead, so
# several batches are decoded together as a group.
_CPU_LIMITS = {"max_tokens": 2500, "max_padding": 200}
_GPU_LIMITS = {"max_tokens": 16384, "max_padding": 8192}
_TOKENS_PER_GROUP = 10_000
# Frequent tokens that a vocabulary lacks because of normalization: counts, years and punctuation.
_MASKED_SPELLINGS = [*map(str, range(2100)), *"“”‘’—–…[]£€", "’s", "n’t", "’re", "’ve", "’m", "’ll"]

_Group = list[SequenceWindows]


class PredictorOutput(NamedTuple):
    """The result of `Predictor.predict`."""

    spans: Spans  # sorted outermost first
    syntax: np.ndarray | None  # [visible tokens, columns] if it was requested
    intents: Floats | None = None  # [docs, intents] log-probabilities, up to a constant


class _Job(NamedTuple):
    """The state that all groups of one `predict` call share."""

    inputs: Inputs
    fixed: Ints | None
    beam_width: int
    is_windowed: bool
    window_starts: Ints
    companion: "Predictor | None"
    # Output arrays. Each group writes its own rows.
    syntax: np.ndarray | None  # [visible tokens, columns]
    intents: Floats | None  # [windows, intents]
    companion_spans: list[Spans]


class Predictor:
    """Runs one version of a network's weights. It is thread-safe.

    The offsets of the predicted spans count visible tokens.
    """

    def __init__(
        self, network: SpanNetwork, vocabulary: Vocabulary, *, tuned: bool, nested: bool
    ) -> None:
        """Select the backend.

        network: The network, in evaluation mode.
        vocabulary: Its vocabulary.
        tuned: Whether to use the int8 ONNX Runtime backend where that is possible.
        nested: Whether the task's spans may contain each other.
        """
        self._network, self._vocabulary, self._nested = network, vocabulary, nested
        self._is_on_cpu = network.device.type == "cpu"
        self._length_multiple = network.config.encoder.length_multiple if self._is_on_cpu else 1
        self._static_vectors: object = None  # the table that the cached vectors were computed from
        self._cache = WordCache()
        self._companions: WeakKeyDictionary[Predictor, bool] = WeakKeyDictionary()
        self._shared_output: SharedOutput | None = None
        self._uses_onnx = tuned and self._is_on_cpu and network.is_traceable
        self._backend: Backend = OnnxBackend() if self._uses_onnx else TorchBackend(network.device)
        if self._uses_onnx:
            try:
                self._trace_graphs()
            except Exception as error:  # a newer torch or ONNX Runtime might raise anything
                warn_of_fallback(error)
                self._uses_onnx, self._backend = False, TorchBackend(network.device)

    def _trace_graphs(self) -> None:
        """Run a synthetic sentence through both paths, so that no prediction waits for tracing."""
        ids = np.zeros((3, 1 + (len(self._network.config.given) or 1)), np.int64)
        inputs = Inputs(self._embed_words(["a"]), ids[:, 0], ids[:, 1:])
        tokens, layout, rows = batching.make_single_batch(inputs, self._length_multiple)
        encoded = self._backend.run(self._network.encode, tokens, layout)
        self._network.decode(self._backend, encoded, rows)
        # One word has no uncertain boundary, so it takes the path without a pointer.
        self._predict_single(Inputs(inputs.vectors, ids[:1, 0], ids[:1, 1:]))

    def prefill_embedding_cache(self, peers: Iterable["Predictor"] = ()) -> None:
        """Cache the vectors of the vocabulary. With a character CNN, that would take too long.

        peers: If one of these has the same encoder, its cache is shared instead.
        """
        config, known = self._network.config, self._vocabulary.words
        if peer := next(filter(self._can_share_encoder, peers), None):
            self._cache = peer._cache
        elif self._uses_onnx and not (config.character_filters or config.static_width):
            words = dict.fromkeys([*_MASKED_SPELLINGS, *known.clear_counts, *known.capitalized])
            self._cache.prefill_vectors(list(words), self._embed_words)

    def predict(
        self,
        sentences: SentenceBatch,
        context: Array | None,
        fixed: Ints | None,
        beam_width: int,
        companion: "Predictor | None" = None,
        *,
        with_syntax: bool = False,
    ) -> PredictorOutput:
        """Predict the spans and any intents.

        sentences: The batch.
        context: [batch tokens, width] The output of the model's tok2vec, if it has one.
        fixed: [visible tokens] Region numbers as in `Rows.regions`, or None without fixed spans.
        beam_width: The width of the beam. 1 selects the network's default decoding.
        companion: A predictor that will be called on the same batch. If it has the same encoder,
            its output is computed now, and stored in it.
        with_syntax: Whether to run the syntax heads in the same encoder pass.
        """
        network, n_tokens = self._network, len(sentences.word_ids)
        companion = companion if companion and self._can_share_encoder(companion) else None
        shared, self._shared_output = self._shared_output, None
        runs_heads = bool(with_syntax or companion or shared)
        is_single = len(sentences.lengths) == len(sentences.docs) == beam_width == 1
        if is_single and fixed is None and not runs_heads and n_tokens <= network.window:
            return self._predict_single(self._build_inputs(sentences, context))
        windows = batching.split_into_windows(sentences.starts, sentences.lengths, network.window)
        n_windows, n_intents = len(windows.start), len(self._vocabulary.intents)
        syntax = np.zeros((n_tokens, network.syntax.n_columns), np.int16) if runs_heads else None
        intents = np.zeros((n_windows, n_intents), np.float32) if n_intents else None
        parts, remaining = [Spans.from_triples([], network.n_decisions)], windows
        is_default = fixed is None and beam_width == 1 and not companion
        if shared and is_default and (reusable := shared.select_reusable(sentences, windows)):
            (parts[0], remaining), syntax = reusable, shared.syntax
        is_windowed = n_windows > len(sentences.starts)
        if len(remaining.start):
            settings = fixed, beam_width, is_windowed, windows.start, companion
            job = _Job(
                self._build_inputs(sentences, context, runs_heads), *settings, syntax, intents, []
            )
            parts += self._predict_windows(job, remaining)
            if companion and syntax is not None:
                companion._store_output(sentences, job.companion_spans, syntax, network.window)
        spans = Spans.concatenate(parts).sort()
        if is_windowed:
            spans = batching.resolve_window_conflicts(spans, nested=self._nested)
        doc_intents = None if intents is None else _pool_intents(intents, windows, sentences)
        return PredictorOutput(spans, syntax if with_syntax else None, doc_intents)

    def _can_share_encoder(self, other: "Predictor") -> bool:
        if other not in self._companions:
            self._companions[other] = (
                self._uses_onnx == other._uses_onnx
                and has_same_encoder(self._network, other._network)
                and self._vocabulary.words == other._vocabulary.words
            )
        return self._companions[other]

    def _store_output(
        self, sentences: SentenceBatch, spans: list[Spans], syntax: np.ndarray, window: int
    ) -> None:
        """Keep the output for the next call. A sentence over either window size is not reused."""
        lengths, limit = np.zeros(len(syntax), np.int64), min(window, self._network.window)
        lengths[sentences.starts] = sentences.lengths * (sentences.lengths <= limit)
        tokens = sentences.words, sentences.word_ids
        self._shared_output = SharedOutput(
            *tokens, lengths, Spans.concatenate(spans), syntax.copy()
        )

    def _predict_single(self, inputs: Inputs) -> PredictorOutput:
        """Predict one sequence of at most `network.window` tokens.

        Skips windowing, batching and the thread pool to reduce latency.
        """
        batch = batching.make_single_batch(inputs, self._length_multiple)
        spans, intents = self._network.predict_single(self._backend, *batch)
        return PredictorOutput(spans.shift_by(-1) if len(spans.start) else spans, None, intents)

    def _predict_windows(self, job: _Job, windows: SequenceWindows) -> list[Spans]:
        limits = _CPU_LIMITS if self._is_on_cpu else _GPU_LIMITS
        batches = batching.batch_by_length(windows, length_multiple=self._length_multiple, **limits)
        groups = _group_batches(batches, _TOKENS_PER_GROUP // job.beam_width)
        predict_group = partial(self._predict_group, job)
        n_threads = min(torch.get_num_threads(), len(groups)) if self._uses_onnx else 1
        if n_threads > 1:
            with ThreadPoolExecutor(n_threads) as pool:
                return list(pool.map(predict_group, groups))
        return list(map(predict_group, groups))

    def predict_n_best(
        self, sentence: SentenceBatch, context: Array | None, fixed: Ints | None, width: int, n: int
    ) -> list[tuple[Spans, float]]:
        """Return the best analyses of one sequence, with their log-probabilities.

        sentence: A batch of one sequence.
        context: As in `predict`.
        fixed: As in `predict`.
        width: The width of the beam.
        n: The maximum number of analyses.
        """
        group = [SequenceWindows.from_sentences(sentence.starts, sentence.lengths)]
        inputs = self._build_inputs(sentence, context)
        encoded, rows, source = self._encode_group(self._network.encode, inputs, fixed, group)
        ranked = self._network.decode_n_best(self._backend, encoded, rows, width, n)
        return [(_map_to_tokens(spans, source).sort(), float(p[0])) for spans, p in ranked]

    def _embed_features(self, features: WordFeatures[np.ndarray] | Array) -> Array:
        vectors = self._backend.run(self._network.embed_words, features)
        return self._backend.to_host(vectors) if self._is_on_cpu else vectors

    def _embed_words(self, words: list[str]) -> Floats:
        """Embed `words`, with zeros as their static vectors."""
        config = self._network.config
        static = np.zeros((len(words), config.static_width), np.float32)
        features = build_word_features(words, config, self._vocabulary, static)
        return self._backend.to_host(self._backend.run(self._network.embed_words, features))

    def _build_inputs(
        self, sentences: SentenceBatch, context: Array | None, runs_heads: bool = False
    ) -> Inputs:
        config, vocabulary = self._network.config, self._vocabulary
        if config.static_width and self._static_vectors is not sentences.docs[0].vocab.vectors.data:
            self._static_vectors, self._cache = sentences.docs[0].vocab.vectors.data, WordCache()
        cache = self._cache if self._is_on_cpu else None
        width, embed = (
            None if runs_heads else self._network.encoded_word_width,
            self._embed_features,
        )
        return build_inputs(sentences, context, config, vocabulary, embed, cache, width=width)

    def _encode_group(
        self, encode: Callable[..., object], inputs: Inputs, fixed: Ints | None, group: _Group
    ) -> tuple[Any, Rows, Ints]:
        """Run `encode` on each batch. Returns the concatenated results, rows and `Batch.source`."""
        batches = [
            batching.make_batch(windows, inputs, 1, self._length_multiple) for windows in group
        ]
        results = [self._backend.run(encode, batch.tokens, batch.layout) for batch in batches]
        offsets = accumulate([len(batch.source) for batch in batches], initial=0)
        parts = [
            (layout.first + offset, layout.lengths, layout.neighbors[:, 1] > 0, source)
            for (_, layout, source), offset in zip(batches, offsets, strict=False)
        ]
        first, lengths, is_token, source = _concatenate_nested(parts, np.concatenate)
        rows = Rows(first, lengths, is_token * (-1 if fixed is None else fixed[source]))
        return _concatenate_nested(results, self._backend.concatenate), rows, source

    def _decode_as_companion(self, encoded: object, rows: Rows) -> Spans:
        """Decode without the fixed spans of `rows`, and skip the sequences over the window."""
        regions, is_long = -np.abs(np.sign(rows.regions)), rows.lengths > self._network.window
        regions[concatenate_ranges(rows.first[is_long], rows.lengths[is_long])] = 0
        return self._network.decode(self._backend, encoded, rows._replace(regions=regions))

    def _predict_group(self, job: _Job, group: _Group) -> Spans:
        network, backend = self._network, self._backend
        encode: Callable[..., object] = network.encode
        if job.syntax is not None:
            encode = network.encode_with_syntax
        if companion := job.companion:
            encode = JointEncoder(network, companion._network)
        encoded, rows, source = self._encode_group(encode, job.inputs, job.fixed, group)
        if job.syntax is not None:
            encoded, word_scores, *others = encoded
        if companion:
            job.companion_spans.append(
                _map_to_tokens(companion._decode_as_companion(others[0], rows), source)
            )
        if job.beam_width > 1:
            [(spans, _)] = network.decode_n_best(backend, encoded, rows, job.beam_width, 1)
        else:
            spans = network.decode(backend, encoded, rows)
        if job.intents is not None:
            window_indices = job.window_starts.searchsorted(source[rows.first])
            job.intents[window_indices] = backend.to_host(encoded.intents)
        is_core = rows.regions != 0
        if job.is_windowed:
            start, _, core_start, core_end = _concatenate_nested(group, np.concatenate)
            is_core[:] = False
            is_core[concatenate_ranges(rows.first + core_start - start, core_end - core_start)] = 1
            spans = spans.select(is_core[spans.start])
        if job.syntax is not None:
            syntax = network.syntax.decode_syntax(backend, word_scores, rows, is_core)
            job.syntax[source[is_core]] = syntax[is_core]
        return _map_to_tokens(spans, source)


def _pool_intents(intents: Floats, windows: SequenceWindows, sentences: SentenceBatch) -> Floats:
    """Average the intent probabilities of each Doc's windows, weighted by their lengths."""
    doc = sentences.doc_offsets.searchsorted(sentences.positions[windows.start], "right") - 1
    weights = windows.length / np.bincount(doc, windows.length)[doc]
    pooled = np.full((len(sentences.docs), intents.shape[1]), -np.inf, np.float32)
    np.logaddexp.at(pooled, doc, intents + np.log(weights, dtype=np.float32)[:, None])
    return np.where(pooled > -np.inf, pooled, 0)  # a Doc without words gets a uniform distribution


def _concatenate_nested(parts: Sequence[Any], concatenate: Callable[..., Array]) -> Any:
    """Concatenate the corresponding arrays of nested tuples on axis 0."""
    if len(parts) == 1:
        return parts[0]
    if not isinstance(parts[0], tuple):
        return concatenate(parts)
    fields = zip(*parts, strict=True)
    return rebuild_tuple(parts[0], [_concatenate_nested(field, concatenate) for field in fields])


def _group_batches(batches: list[SequenceWindows], max_tokens: int) -> list[_Group]:
    """Group consecutive batches of similar length, until a group reaches `max_tokens`."""
    if len(batches) == 1:
        return [batches]
    groups: list[_Group] = []
    n_tokens, max_length = max_tokens, 0
    for batch in batches:
        is_much_shorter = n_tokens > max_tokens / 8 and batch.length[0] < 0.7 * max_length
        if n_tokens >= max_tokens or is_much_shorter:
            groups.append([])
            n_tokens, max_length = 0, batch.length[0]
        groups[-1].append(batch)
        n_tokens += batch.length.sum()
    return groups


def _map_to_tokens(spans: Spans, source: Ints) -> Spans:
    """Convert the spans' offsets from rows to visible tokens."""
    start, end, label, log_probabilities = spans
    return Spans(source[start], source[end - 1] + 1, label, log_probabilities)
