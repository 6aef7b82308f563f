"""A semi-Markov CRF for slots, with an optional intent classifier.

Like Model III it chooses a chunk's end and then its label, but it normalizes over whole analyses
instead of single decisions, which needs far fewer examples.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from . import ops
from .base import CorpusSizes, NetworkConfig, SpanNetwork, Tensors
from .decoding import search
from .decoding.lattice import Candidates, LatticeDecoder, enumerate_chunks, run_forward_backward
from .decoding.slots import decode_slots
from .decoding.steps import tile_sentences
from .encoders.words import N_GRAMS, WordFeatures, look_up_embeddings
from .heads.intents import IntentHead
from .heads.window_scorer import LinearWindowScorer
from .labels import UNKNOWN_LABEL, Spans, WordTargets
from .layout import Backend, DeviceInput, DeviceLayout, HostInput, HostLayout, Rows, to_device
from .ops import MASKED_LOGIT, BoundedLinear, take

# The gazetteer feature, which describes the known values that contain a word.
MATCHES_PER_WORD = 6
N_MATCH_SOURCES = 2  # the training corpus, or a value list
N_MATCH_POSITIONS = 4  # the word is inside the value, its first word, its last, or its only word

_LSTM_INPUT_WIDTH = 126
_HIDDEN_BOUND = 6.0
_NGRAM_SCALE, _NGRAM_DROPOUT = 12.0, 0.4
_MATCH_SCALE = 3.0
_NETWORK_WEIGHT, _WINDOW_WEIGHT = 0.3, 0.7  # in the ensemble with `LinearWindowScorer`
_PRUNING_THRESHOLD = -7.0  # relative to O; a chunk with a lower score has negligible probability


@dataclass(frozen=True, kw_only=True)
class SlotFillerConfig(NetworkConfig):
    """The settings of `SlotFiller`."""

    character_filters: int = 0
    affix_width: int = 0
    spelling_width: int = 64
    word_dropout: float = 0.15
    word_width: int = 128
    meaning_width: int = 0
    intent_mlp_width: int = 0
    sentence_width: int = 46
    slot_width: int = 192
    intents: bool = False
    window_votes: bool = False


class SlotScores(NamedTuple):
    """Each word's scores [rows, labels + 1] as a chunk's first word, its last, and any word."""

    opens: Tensor
    closes: Tensor
    inside: Tensor


class SlotAndIntentScores(NamedTuple):
    """The fields of `SlotScores`, and the intents."""

    opens: Tensor
    closes: Tensor
    inside: Tensor
    intents: Tensor  # [sentences, intents] log-probabilities


Encoded = SlotScores | SlotAndIntentScores


class _Features(NamedTuple):
    """Everything that is computed before the slots are conditioned on the intent."""

    hidden: Tensor  # [rows, slot_width] the hidden layer, before its activation
    intent_logits: list[Tensor]  # [sentences, intents] for each member of `IntentHead`
    window_scores: list[SlotScores]  # those of `LinearWindowScorer`, if there is one


class SlotFiller(SpanNetwork):
    """A chunk's score is the sum of scores for its first word, last word, words and length."""

    config_type = SlotFillerConfig
    config: SlotFillerConfig
    window = 512
    n_decisions = 2
    is_slot: Tensor
    match_scales: Tensor

    def __init__(self, config: SlotFillerConfig, sizes: CorpusSizes) -> None:
        super().__init__(config, sizes)
        self.encoder = encoder = config.build_encoder(sizes)
        self.max_span_length, n_labels = sizes.max_span_length, sizes.n_labels
        self.dropout = encoder.dropout = ops.PackedBitDropout(0.0)
        self._part_widths = [config.word_width]  # of the parts that `embed_words` concatenates
        if config.meaning_width:
            # Pretrained embeddings, which are frozen.
            shape = sizes.n_words + 1, config.meaning_width
            self.register_buffer("meanings", torch.zeros(shape, dtype=torch.int8))
            self.from_meaning = nn.Linear(config.meaning_width, config.word_width)
            self._part_widths.append(config.meaning_width)

        self.perturbed_word_width = sum(self._part_widths)  # the later parts are scores
        width = encoder.upper_width + encoder.input_width + config.meaning_width
        self.into_lstm = BoundedLinear(width, _LSTM_INPUT_WIDTH)
        self.lstm = ops.make_bilstm_layer(_LSTM_INPUT_WIDTH, config.sentence_width)
        width += 2 * config.sentence_width
        self.hidden = BoundedLinear(width, config.slot_width)
        make_output = partial(BoundedLinear, config.slot_width, n_labels + 1, bound=_HIDDEN_BOUND)
        self.outputs: Any = nn.ModuleList(make_output() for _ in SlotScores._fields)
        self.lengths = nn.Parameter(torch.full((sizes.max_span_length, n_labels + 1), -2.0))
        label_mask = torch.zeros(self.lengths.shape)
        label_mask[1:, 0] = MASKED_LOGIT  # only a one-token chunk can be O
        self.register_buffer("label_mask", label_mask, persistent=False)
        # O always scores 0. On a small corpus, learning its score costs 2 points of F1.
        self.register_buffer("is_slot", torch.arange(n_labels + 1).sign().float(), persistent=False)

        self.intents = self.votes = self.window_votes = None
        if sizes.n_intents:
            self.intents = IntentHead(width, config.slot_width, sizes.n_intents, n_labels)
        if sizes.n_intents and not config.tok2vec_width:
            self.votes = nn.Parameter(torch.zeros(N_GRAMS, sizes.n_intents))  # the n-gram model
            self._part_widths.append(sizes.n_intents)
        self.intent_mlp = None
        if sizes.n_intents and config.meaning_width and config.intent_mlp_width:
            self.intent_mlp = nn.Sequential(
                nn.Linear(config.meaning_width, config.intent_mlp_width),
                nn.ReLU(),
                nn.Dropout(0.0),
                nn.Linear(config.intent_mlp_width, sizes.n_intents, bias=False),
            )
        if config.window_votes:
            self.window_votes = LinearWindowScorer(sizes.n_words, n_labels, sizes.max_span_length)
            self._part_widths.append(self.window_votes.width)
        n_match_ids = 1 + n_labels * N_MATCH_SOURCES * N_MATCH_POSITIONS
        self.matches = nn.Parameter(torch.zeros(n_match_ids, _LSTM_INPUT_WIDTH + config.slot_width))
        match_scales = torch.arange(n_match_ids).sign()[:, None] * _MATCH_SCALE  # ID 0 is no match
        self.register_buffer("match_scales", match_scales, persistent=False)

    def embed_words(self, features: WordFeatures[Tensor]) -> Tensor:
        """Embed `features`, and append the pretrained embedding and the linear models' scores."""
        parts = [self.words(features)]
        if self.config.meaning_width:
            pretrained = take(self.meanings, features.word_ids).to(torch.float32) * (1 / 127)
            pretrained = functional.dropout(pretrained, 0.1, self.training)
            parts = [(parts[0] + self.from_meaning(pretrained) * 0.4).clamp(-1.0, 1.0), pretrained]
        if self.votes is not None:
            weights = functional.dropout(features.gram_weights, _NGRAM_DROPOUT, self.training)
            ngram_scores = look_up_embeddings(self.votes, features.gram_ids)
            scores = (ngram_scores * weights).sum(1) * _NGRAM_SCALE
            parts.append(scores + self.intent_mlp(pretrained) if self.intent_mlp else scores)
        if self.window_votes is not None:
            parts.append(self.window_votes.embed_words(features))
        return torch.cat(parts, 1)

    def encode(self, tokens: DeviceInput, layout: DeviceLayout) -> Encoded:
        features, head = self._compute_features(tokens, layout), self.intents
        intents = None if head is None else head.combine_logits(features.intent_logits)
        members = self._score_words(features, None if intents is None else intents.exp(), layout)
        scores = SlotScores(*map(_combine_members, *members))
        return scores if intents is None else SlotAndIntentScores(*scores, intents)

    def _compute_features(self, tokens: DeviceInput, layout: DeviceLayout) -> _Features:
        words, *others = take(tokens.vectors, tokens.vector_ids).split(self._part_widths, 1)
        window_scores = []
        if self.window_votes is not None:
            window_scores.append(SlotScores(*self.window_votes(others.pop(), layout)))
        ngram_scores = None if self.votes is None else others.pop()
        words = self.dropout(self.encoder.select_inputs(words)) * layout.is_token
        context = self.encoder.contextualize_words(words, layout)
        context = self.dropout(self.encoder.run_upper_stage(tokens, context, layout))
        features = torch.cat([context * (1 / self.encoder.output_bound), words, *others], 1)
        matches = take(self.matches * self.match_scales, tokens.tag_ids).sum(1)
        lstm_bias, hidden_bias = matches.split([_LSTM_INPUT_WIDTH, self.config.slot_width], 1)
        lstm_inputs = (self.into_lstm(features) + lstm_bias).tanh()
        states = ops.bilstm(self.dropout(lstm_inputs), layout, [self.lstm], self.dropout)
        features = torch.cat([features, self.dropout(states)], 1)
        hidden = self.hidden(features) + hidden_bias
        intent_logits = [] if self.intents is None else self.intents(features, ngram_scores, layout)
        return _Features(hidden, intent_logits, window_scores)

    def _score_words(
        self, features: _Features, intents: Tensor | None, layout: DeviceLayout
    ) -> list[SlotScores]:
        """Return each ensemble member's scores, given the probabilities `intents`."""
        hidden = features.hidden
        if self.intents is not None and intents is not None:
            biases = self.intents.compute_slot_biases(intents)
            hidden_bias, label_bias = (take(bias, layout.sentence) for bias in biases)
            hidden = hidden + hidden_bias
        hidden = self.dropout(hidden.clamp(0.0, _HIDDEN_BOUND))
        members = [SlotScores(*ops.apply_fused_layers(hidden, self.outputs))]
        members += features.window_scores
        if intents is None:
            return members
        return [member._replace(opens=member.opens + label_bias) for member in members]

    def _get_length_scores(self) -> list[Tensor]:
        return [member.lengths for member in (self, self.window_votes) if member is not None]

    def score_slots(self, encoded: Encoded, chunks: Candidates[Tensor]) -> Tensor:
        """Compute the score [rows, lengths, labels + 1] of each chunk and label, with O masked.

        encoded: The result of `encode`.
        chunks: The chunks to score.
        """
        lengths = _combine_members(*self._get_length_scores()) + (1 - self.is_slot) * MASKED_LOGIT
        return _score_chunks(encoded, chunks, lengths)

    def find_candidates(self, encoded: Encoded, chunks: Candidates[Tensor]) -> Tensors:
        """Prune the chunks to those that could be slots.

        encoded: The result of `encode`.
        chunks: The chunks to score.
        Returns four tensors [candidates]: the index into `chunks.is_allowed`, the best label, that
        label's score, and its log-probability among the labels other than O.
        """
        scores = self.score_slots(encoded, chunks).reshape(-1, len(self.is_slot))
        best = scores.amax(1)
        cells = ((best > _PRUNING_THRESHOLD) & chunks.is_allowed).nonzero().reshape(-1)
        labels = take(scores, cells).log_softmax(1)
        return cells, labels.argmax(1), take(best, cells), labels.amax(1)

    def compute_loss(
        self, tokens: DeviceInput, layout: HostLayout, gold: Spans, targets: WordTargets
    ) -> Tensor:
        is_token = layout.is_token[:, 0] > 0
        tiles = tile_sentences(is_token, gold)
        is_known = tiles.label != UNKNOWN_LABEL
        rows = Rows(layout.first, layout.lengths, is_token * -1)
        rows.regions[tiles.start[~is_known]] = 1  # like a fixed span, so that it has no loss
        start, end, label = tiles.start[is_known], tiles.end[is_known], tiles.label[is_known]
        chunks = enumerate_chunks(rows, self.max_span_length)
        cells = (start * len(chunks.offsets) + end - start - 1) * self.lengths.shape[1] + label
        arrays = layout, chunks, cells, targets.intents[layout.first]
        device_layout, device_chunks, gold_cells, gold_intents = to_device(arrays, self.device)

        features = self._compute_features(tokens, device_layout)
        loss, intents = features.hidden.new_zeros(()), None
        if self.intents is not None:
            # Record which labels occur with each known intent.
            pairs = np.stack([targets.intents[start, 0], label])
            self.intents.seen[to_device(tuple(pairs[:, pairs[0] >= 0]), self.device)] = 1
            loss = self.intents.compute_loss(features.intent_logits, gold_intents[:, 0])
            # The slots are conditioned on the gold intent if it is known, else on the prediction.
            predicted = self.intents.combine_logits(features.intent_logits).detach().exp()
            one_hot = torch.zeros_like(predicted).scatter_(1, gold_intents.clamp(min=0), 1.0)
            intents = torch.where(gold_intents == UNKNOWN_LABEL, predicted, one_hot)
        members = self._score_words(features, intents, device_layout)
        for member, lengths in zip(members, self._get_length_scores(), strict=True):
            with ops.disable_autocast():
                scores = _score_chunks(member, device_chunks, lengths)
                scores = scores * self.is_slot + take(self.label_mask, device_chunks.offsets)
                loss = loss + _compute_log_partition(rows, chunks, scores)
                loss = loss - take(scores.flatten(), gold_cells).sum()
        return loss

    def decode(self, backend: Backend, encoded: Encoded, rows: Rows) -> Spans:
        """Select each slot whose marginal probability over all analyses is high enough."""
        chunks = enumerate_chunks(rows, self.max_span_length)
        candidates = backend.run(self.find_candidates, encoded, chunks)
        return decode_slots(list(map(backend.to_host, candidates)), len(chunks.offsets))

    def encode_and_prune(
        self, tokens: DeviceInput, layout: DeviceLayout, chunks: Candidates[Tensor]
    ) -> Tensors:
        """Run `encode` and `find_candidates` as one backend call, to reduce latency.

        tokens: The input of the batch.
        layout: The layout of the batch.
        chunks: The chunks to score.
        Returns the four tensors of `find_candidates`, and then the intents if there are any.
        """
        _, _, _, *intents = encoded = self.encode(tokens, layout)
        return *self.find_candidates(encoded, chunks), *intents

    def predict_single(
        self, backend: Backend, tokens: HostInput, layout: HostLayout, rows: Rows
    ) -> tuple[Spans, np.ndarray | None]:
        chunks = enumerate_chunks(rows, self.max_span_length)
        tensors = backend.run(self.encode_and_prune, tokens, layout, chunks)
        outputs = list(map(backend.to_host, tensors))
        intents = None if self.intents is None else outputs.pop()
        return decode_slots(outputs, len(chunks.offsets)).sort(), intents

    def decode_n_best(
        self, backend: Backend, encoded: Encoded, rows: Rows, beam_width: int, n: int
    ) -> search.RankedAnalyses:
        chunks = enumerate_chunks(rows, self.max_span_length)
        scores = backend.to_host(backend.run(self.score_slots, encoded, chunks))
        slot_scores = np.logaddexp.reduce(scores, 2)
        scores[:, 0, 0] = 0  # unmask O for one-token chunks
        chunk_scores = np.logaddexp(slot_scores, scores[..., 0])
        _, marginals, length_scores = run_forward_backward(rows, chunks.is_allowed, chunk_scores)
        slot_marginals = np.log(np.maximum(marginals, 1e-30)) + slot_scores - chunk_scores

        def rescore_spans(spans: Spans) -> Spans:
            """Replace the beam's log-probabilities with the two that `decode` reports."""
            cells = spans.start, spans.lengths - 1
            decisions = [slot_marginals[cells], scores[*cells, spans.label] - slot_scores[cells]]
            return spans._replace(decision_log_probabilities=np.array(decisions, np.float32).T)

        decoder = LatticeDecoder(length_scores, scores - chunk_scores[..., None])
        analyses = search.search_beam(decoder, rows, beam_width, n)
        return [(rescore_spans(spans), log_probabilities) for spans, log_probabilities in analyses]


def _score_chunks(words: Encoded, chunks: Candidates[Tensor], lengths: Tensor) -> Tensor:
    """Sum the scores of `words` and `lengths` to chunk scores [rows, lengths, labels + 1]."""
    length_scores = take(lengths, chunks.offsets)
    edges = take(words.opens, chunks.starts) + take(words.closes, chunks.lasts)
    return edges + take(words.inside, chunks.lasts).cumsum(1) + length_scores


def _compute_log_partition(rows: Rows, chunks: Candidates[np.ndarray], scores: Tensor) -> Tensor:
    """Sum the log-partition functions of the sentences, from `scores` [rows, lengths, labels + 1].

    Forward-backward runs in numpy. The gradient for a chunk's score equals its marginal, so a
    surrogate with that gradient and the value 0 connects the result to autograd.
    """
    chunk_scores = scores.logsumexp(2)
    posteriors = run_forward_backward(rows, chunks.is_allowed, chunk_scores.detach().cpu().numpy())
    marginals = to_device(posteriors.marginals.astype(np.float32), scores.device)
    surrogate = (chunk_scores * marginals).sum()
    return surrogate - surrogate.detach() + float(posteriors.log_partition.sum())


def _combine_members(network: Tensor, window: Tensor | None = None) -> Tensor:
    return network if window is None else network * _NETWORK_WEIGHT + window * _WINDOW_WEIGHT
