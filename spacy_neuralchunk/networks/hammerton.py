"""The third network of Hammerton 2001: an LSTM that reads a sentence twice and counts brackets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..errors import NeuralChunkError
from .base import CorpusSizes, NetworkConfig, SpanNetwork
from .encoders.bilstm import BiLstmConfig
from .encoders.words import WordFeatures
from .labels import Spans, WordTargets, build_annotation_mask
from .layout import Backend, DeviceInput, DeviceLayout, HostLayout, Rows, to_device
from .ops import take

_MAX_OPENS, _MAX_CLOSES = 6, 7  # the paper's 13 output units: two bracket counts in unary
_OFF, _ON = 0.1, 0.9  # the targets of an output unit


@dataclass(frozen=True, kw_only=True)
class HammertonConfig(NetworkConfig):
    """The settings of `Hammerton`."""

    fixed = (
        *("tok2vec", "static_vectors", "embedding_width", "character_filters", "affix_width"),
        *("word_dropout", "side_tasks", "encoder", "n_layers", "syntax", "spelling_width"),
        *("syntax_weight", "role_heads", "word_hidden_width"),
    )
    needs_punctuation_flags = True
    bilstm = BiLstmConfig(hidden_width=48)  # only its width is used

    given: Sequence[str] = ("tag", "chunks")
    character_filters: int = 0
    affix_width: int = 0
    word_width: int = 25
    encoder: BiLstmConfig = bilstm


class Encoded(NamedTuple):
    """The LSTM's outputs. Only the second pass predicts brackets."""

    first_pass: Tensor  # [rows, 13]
    second_pass: Tensor  # [rows, 13]
    is_punctuation: Tensor  # [rows]


class Hammerton(SpanNetwork):
    """Predicts the number of opening and closing brackets at each word, and balances them."""

    config_type = HammertonConfig
    window = 256
    n_decisions = 2
    is_traceable = False  # `encode` depends on tensor shapes

    def __init__(self, config: HammertonConfig, sizes: CorpusSizes) -> None:
        if sizes.n_labels > 1:
            raise NeuralChunkError(
                f"Hammerton.v1 expects 1 label, but got {sizes.n_labels}. Use ClauseScorer.v1."
            )
        super().__init__(replace(config, embedding_width=config.word_width), sizes)
        self.n_tags, hidden_width = sizes.n_tags, config.encoder.hidden_width
        self.lstm = nn.LSTM(config.word_width + 1 + sizes.n_tags + 1, hidden_width)
        self.output = nn.Linear(hidden_width, _MAX_OPENS + _MAX_CLOSES)
        self.dropout = nn.Dropout(0.0)

    def embed_words(self, features: WordFeatures[Tensor]) -> Tensor:
        """Embed `features`, and append a column that flags punctuation for `balance_brackets`."""
        return torch.cat([self.words(features), features.is_punctuation], 1)

    def encode(self, tokens: DeviceInput, layout: DeviceLayout) -> Encoded:
        vectors = take(tokens.vectors, tokens.vector_ids)
        words, is_punctuation = self.dropout(vectors[:, :-1]), vectors[:, -1] > 0
        tags = nn.functional.one_hot(tokens.tag_ids, self.n_tags + 1).sum(1)
        n_steps, n_sentences = layout.grid.shape
        steps = torch.arange(2 * n_steps, device=words.device).unsqueeze(1)
        rows = layout.first + steps % layout.lengths
        is_second_pass = (steps >= layout.lengths).unsqueeze(2)
        inputs = torch.cat([take(words, rows), is_second_pass, take(tags, rows)], 2)
        outputs = self.output(self.lstm(inputs)[0]).sigmoid().flatten(0, 1)
        second_cell = layout.cell + take(layout.lengths, layout.sentence) * n_sentences
        return Encoded(take(outputs, layout.cell), take(outputs, second_cell), is_punctuation)

    def compute_loss(
        self, tokens: DeviceInput, layout: HostLayout, gold: Spans, targets: WordTargets
    ) -> Tensor:
        mask, known = build_annotation_mask(layout, gold), gold.select(gold.label > 0)
        opens = np.bincount(known.start, minlength=len(mask))[:, None] > np.arange(_MAX_OPENS)
        closes = np.bincount(known.end - 1, minlength=len(mask))[:, None] > np.arange(_MAX_CLOSES)
        counts = np.where(np.hstack([opens, closes]), _ON, _OFF).astype(np.float32)
        device_layout, expected, weights = to_device((layout, counts, mask), self.device)
        first_pass, second_pass, _ = self.encode(tokens, device_layout)
        return (((first_pass - _OFF) ** 2 + (second_pass - expected) ** 2) * weights).sum()

    def decode(self, backend: Backend, encoded: Encoded, rows: Rows) -> Spans:
        _, outputs, is_punctuation = map(backend.to_host, encoded)
        opens, closes = ((part > 0.5).sum(1) for part in np.hsplit(outputs, [_MAX_OPENS]))
        triples = set()
        for first, length in zip(rows.first.tolist(), rows.lengths.tolist(), strict=True):
            sentence = slice(first, first + length)
            last_word = np.flatnonzero(~is_punctuation[sentence]).max(initial=0)
            pairs = balance_brackets(opens[sentence].tolist(), closes[sentence].tolist(), last_word)
            triples |= {(first + start, first + last + 1, 1) for start, last in pairs}
        spans = Spans.from_triples(sorted(triples))
        edges = np.stack([outputs[spans.start, 0], outputs[spans.end - 1, _MAX_OPENS]], 1)
        probabilities = np.clip((edges - _OFF) / (_ON - _OFF), 0.01, 0.99)
        return spans._replace(decision_log_probabilities=np.log(probabilities))


def balance_brackets(opens: list[int], closes: list[int], last_word: int) -> list[tuple[int, int]]:
    """Match the brackets of one sentence by Hammerton's rule.

    Every opening bracket is kept, unmatched closing brackets are dropped, and missing closing
    brackets are added after `last_word`.

    opens: The number of opening brackets before each token.
    closes: The number of closing brackets after each token.
    last_word: The index of the last token that is not punctuation.
    Returns the first and the last token index of each span.
    """
    depth = 0
    for n_opens, n_closes in zip(opens, closes, strict=True):
        depth = max(depth + n_opens - n_closes, 0)
    pairs: list[tuple[int, int]] = []
    stack: list[int] = []
    for i, (n_opens, n_closes) in enumerate(zip(opens, closes, strict=True)):
        stack += [i] * n_opens
        n_closes += depth * (i == last_word)
        pairs += [(stack.pop(), i) for _ in range(min(n_closes, len(stack)))]
    return pairs + [(first, len(opens) - 1) for first in stack]
