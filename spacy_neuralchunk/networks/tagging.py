"""The networks of Zhai et al. 2017 that segment by IOB tags: the baseline, Models I and II."""

from typing import cast

import numpy as np
import torch
from torch import Tensor

from .base import CorpusSizes, NetworkConfig, SpanNetwork, Tensors
from .decoding.steps import Step, StepPlanner, tile_sentences
from .heads.labeller import ChunkTables, Labeller, LabellerConfig
from .labels import UNKNOWN_LABEL, Spans, WordTargets, sum_nll_loss
from .layout import Backend, DeviceInput, DeviceLayout, Floats, HostLayout, Ints, Rows, to_device
from .ops import apply_fused_layers, disable_autocast, take


class ModelIConfig(NetworkConfig):
    """A distinct type, because the type of a config identifies its network."""


class Tagger(SpanNetwork):
    """The baseline. Tag 0 is O, tag 2n - 1 begins a chunk with label n, and tag 2n continues it.

    `encode` returns the tags' log-probabilities [rows, tags]. A subclass appends the tensors that
    its labels need.
    """

    window = 512
    n_decisions = 2

    def __init__(self, config: NetworkConfig, sizes: CorpusSizes) -> None:
        super().__init__(config, sizes)
        self.encoder = config.build_encoder(sizes)
        self.tagger = self.encoder.make_projection(2 * sizes.n_labels + 1)

    def encode(self, tokens: DeviceInput, layout: DeviceLayout) -> Tensors:
        return cast(Tensors, super().encode(tokens, layout))

    def compute_projections(self, words: Tensor, context: Tensor, layout: DeviceLayout) -> Tensors:
        return (self.tagger(context).log_softmax(1),)

    def compute_loss(
        self, tokens: DeviceInput, layout: HostLayout, gold: Spans, targets: WordTargets
    ) -> Tensor:
        (tag_scores,) = self.encode(tokens, to_device(layout, self.device))
        return self._compute_tag_loss(tag_scores, layout, gold)

    def _compute_tag_loss(self, tag_scores: Tensor, layout: HostLayout, gold: Spans) -> Tensor:
        # A subclass has one B tag and one I tag for all labels.
        label = np.minimum(gold.label, self.tagger.out_features // 2)
        tags = np.where(layout.is_token[:, 0] > 0, 0, UNKNOWN_LABEL)
        tags[gold.covered_indices] = np.repeat(2 * label, gold.lengths)
        tags[gold.start] -= 1
        return sum_nll_loss(tag_scores, to_device(np.maximum(tags, UNKNOWN_LABEL), self.device))

    def decode(self, backend: Backend, encoded: Tensors, rows: Rows) -> Spans:
        """Take the best tag of each word. An I tag that continues no chunk starts one."""
        scores = backend.to_host(encoded[0])
        tag, best = scores.argmax(1) * (rows.regions != 0), scores.max(1)
        label = (tag + 1) // 2
        boundaries = np.flatnonzero((tag % 2 == 1) | (label != np.roll(label, 1)) | (label == 0))
        start, end = boundaries[:-1], boundaries[1:]
        # The two decisions are the first tag, and all other tags up to the end of the chunk.
        continuation = np.exp(scores[end, 2 * label[start]]) * (rows.regions[end] != 0)
        stop_score = np.log1p(-np.minimum(continuation, 0.999))
        end_score = np.add.reduceat(best, boundaries)[:-1] - best[start] + stop_score
        log_probabilities = np.stack([best[start], np.minimum(end_score, 0)], 1, dtype=np.float32)
        return Spans(start, end, label[start], log_probabilities).select(label[start] > 0)


class ModelI(Tagger):
    """Unlabelled IOB tags, and a label from the mean of each chunk's states (equation 3)."""

    config_type = ModelIConfig
    n_decisions = 3

    def __init__(self, config: ModelIConfig, sizes: CorpusSizes) -> None:
        super().__init__(config, sizes._replace(n_labels=1))
        self.output = self.encoder.make_projection(sizes.n_labels)

    def compute_projections(self, words: Tensor, context: Tensor, layout: DeviceLayout) -> Tensors:
        # The output layer is linear, so it can be applied before the mean.
        return self.tagger(context).log_softmax(1), self.output(context)

    def _score_labels(self, logits: Tensor, chunks: Spans) -> Tensor:
        """Average `logits` [rows, labels] over each chunk, and return the log-softmax."""
        chunk_indices = np.arange(len(chunks.start)).repeat(chunks.lengths)
        arrays = chunks.covered_indices, chunk_indices, chunks.lengths
        rows, indices, lengths = to_device(arrays, logits.device)
        sums = logits.new_zeros(len(lengths), logits.shape[1])
        return (sums.index_add(0, indices, take(logits, rows)) / lengths[:, None]).log_softmax(1)

    def compute_loss(
        self, tokens: DeviceInput, layout: HostLayout, gold: Spans, targets: WordTargets
    ) -> Tensor:
        tag_scores, label_logits = self.encode(tokens, to_device(layout, self.device))
        known = gold.select(gold.label > 0)
        label_scores = self._score_labels(label_logits, known)
        label_loss = sum_nll_loss(label_scores, to_device(known.label - 1, self.device))
        return self._compute_tag_loss(tag_scores, layout, gold) + label_loss

    def decode(self, backend: Backend, encoded: Tensors, rows: Rows) -> Spans:
        chunks = super().decode(backend, encoded, rows)
        _, label_logits = encoded
        label_scores = self._score_labels(torch.from_numpy(backend.to_host(label_logits)), chunks)
        return _assign_labels(chunks, label_scores.numpy())


class ModelII(Tagger):
    """Unlabelled IOB tags, and labels from Model III's decoder (equations 4 and 5)."""

    config_type = LabellerConfig
    n_decisions = 3

    def __init__(self, config: LabellerConfig, sizes: CorpusSizes) -> None:
        super().__init__(config, sizes._replace(n_labels=1))
        # Tags can produce a chunk as long as the window.
        self.labeller = Labeller(config, self.encoder, sizes.n_labels, max_length=self.window)

    def compute_projections(self, words: Tensor, context: Tensor, layout: DeviceLayout) -> Tensors:
        tag_scores = self.tagger(context).log_softmax(1)
        initial_state = self.labeller.compute_initial_state(context, layout)
        projections = apply_fused_layers(words, self.labeller.word_layers)
        tables = self.labeller.build_tables(projections, self.labeller.summary(context), layout)
        return tag_scores, initial_state, *tables

    def score_labels(self, encoded: Tensors, step: Step[Tensor]) -> Tensor:
        """Compute the label log-probabilities [chunks, labels + 1].

        encoded: The result of `encode`.
        step: All chunks of each sentence.
        """
        _, hidden, *tables = encoded
        states, _ = self.labeller.run_decoder(ChunkTables(*tables), hidden, hidden * 0.0, step)
        return self.labeller.score_labels(take(states, step.state_after), step.length).log_softmax(
            1
        )

    def _plan_step(self, tiles: Spans, sentence_lasts: Ints, n_rows: int) -> Step[np.ndarray]:
        planner = StepPlanner(np.zeros((1, 1), np.int64), n_rows, self.window)
        counts = np.bincount(sentence_lasts.searchsorted(tiles.start))
        return planner.plan_step(tiles.start, tiles.end, counts, slice(None))

    def compute_loss(
        self, tokens: DeviceInput, layout: HostLayout, gold: Spans, targets: WordTargets
    ) -> Tensor:
        tiles = tile_sentences(layout.is_token[:, 0] > 0, gold)
        step = to_device(self._plan_step(tiles, layout.last, len(layout.cell)), self.device)
        tag_scores, *_ = encoded = self.encode(tokens, to_device(layout, self.device))
        with disable_autocast():
            label_scores = self.score_labels(encoded, step)
        tag_loss = self._compute_tag_loss(tag_scores, layout, gold)
        return tag_loss + sum_nll_loss(label_scores, to_device(tiles.label, self.device))

    def decode(self, backend: Backend, encoded: Tensors, rows: Rows) -> Spans:
        chunks = super().decode(backend, encoded, rows)
        tiles = tile_sentences(rows.regions != 0, chunks)
        step = self._plan_step(tiles, rows.last, len(rows.regions))
        scores = backend.to_host(backend.run(self.score_labels, encoded, step))
        return _assign_labels(chunks, scores[tiles.label > 0, 1:])  # the tags determine what is O


def _assign_labels(chunks: Spans, scores: Floats) -> Spans:
    """Give each chunk its best label by `scores` [chunks, labels], as a third decision."""
    log_probabilities = np.column_stack([chunks.decision_log_probabilities, scores.max(1)])
    return Spans(chunks.start, chunks.end, scores.argmax(1) + 1, log_probabilities)
