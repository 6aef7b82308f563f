"""The interface that every network implements."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from .decoding.search import RankedAnalyses
from .encoders.base import Encoder, EncoderConfig
from .encoders.bilstm import BiLstmConfig
from .encoders.convolutions import ConvolutionConfig
from .encoders.words import BoundedProjection, WordConfig, WordEncoder, WordFeatures
from .heads.dependencies import DependencyHeads, TreeScores
from .heads.roles import RoleHeads, WordScores
from .labels import Spans, WordTargets
from .layout import Backend, DeviceInput, DeviceLayout, Floats, HostInput, HostLayout, Rows

Tensors = tuple[Tensor, ...]
Encoding = tuple[Tensor | Tensors, ...]  # the result of `SpanNetwork.encode`


class CorpusSizes(NamedTuple):
    """The layer sizes that depend on the training corpus."""

    n_words: int
    n_labels: int
    n_tags: int  # input and side-task tags
    n_word_tags: int  # the tags that the syntax heads predict
    max_span_length: int  # the maximum span length, in tokens
    n_intents: int = 0
    n_morphs: int = 0
    n_relations: int = 0


class EncoderStates(NamedTuple):
    """The vectors that the heads read."""

    words: Tensor  # [rows, input_width] the encoder's input
    context: Tensor  # [rows, output_width] its output
    upper: Tensor  # [rows, upper_width] the output of its upper stage


@dataclass(frozen=True, kw_only=True)
class NetworkConfig(WordConfig):
    """The settings that are saved with the weights. docs/training.md explains them."""

    # The fields that the registered architecture does not expose as settings.
    fixed: ClassVar[tuple[str, ...]] = (
        "given",
        "side_tasks",
        "role_heads",
        "syntax",
        "syntax_weight",
    )
    # The defaults of the encoder that the settings `hidden_width` and `n_layers` select.
    bilstm: ClassVar[BiLstmConfig] = BiLstmConfig()

    given: Sequence[str] = ()
    side_tasks: Sequence[str] = ()
    encoder: EncoderConfig = ConvolutionConfig()
    syntax: bool = False
    syntax_weight: float = 0.5  # of the syntax heads' loss, relative to that of the spans
    adversarial_norm: float = 0.0  # of the perturbation of each training sentence; 0 disables it
    role_heads: bool = False  # whether the syntax heads are those of format 2

    def build_encoder(self, sizes: CorpusSizes) -> Encoder:
        """Create the encoder, with the number of input tags from `sizes`."""
        return self.encoder.build_encoder(self.word_width, sizes.n_tags, len(self.given))


class SpanNetwork(nn.Module):
    """Predicts labelled spans from word vectors. Label 0 means "no span".

    The docstrings here also apply to the methods that override them.
    """

    config_type: ClassVar[type[NetworkConfig]] = NetworkConfig
    window: ClassVar[int]  # a sentence with more tokens is split into overlapping windows
    n_decisions: ClassVar[int]  # the number of columns of `Spans.decision_log_probabilities`
    # The number of leading columns of a word vector that `encode` reads, or None for all.
    encoded_word_width: int | None = None
    perturbed_word_width: int | None = None  # the same for adversarial training
    encoder: Encoder
    syntax: DependencyHeads | RoleHeads  # present if `config.syntax` is true

    def __init__(self, config: NetworkConfig, sizes: CorpusSizes) -> None:
        """Create a randomly initialized network.

        config: The settings, of type `config_type`.
        sizes: The sizes that depend on the corpus.
        """
        super().__init__()
        self.config = config
        self.words = (
            BoundedProjection(config.tok2vec_width, config.word_width)
            if config.tok2vec_width
            else WordEncoder(config, sizes.n_words)
        )

    def add_syntax_heads(self, sizes: CorpusSizes) -> None:
        """Create `syntax` for `sizes` on top of `encoder`, if the config asks for it."""
        if self.config.role_heads:
            self.syntax = RoleHeads(self.encoder, sizes.n_word_tags)
        elif self.config.syntax:
            counts = sizes.n_word_tags, sizes.n_morphs, sizes.n_relations
            self.syntax = DependencyHeads(self.encoder, *counts)

    @property
    def device(self) -> torch.device:
        """The device of the parameters."""
        return next(self.parameters()).device

    @property
    def is_traceable(self) -> bool:
        """Whether the int8 ONNX Runtime backend can run this network."""
        return not self.config.tok2vec_width

    def embed_words(self, features: WordFeatures[Tensor]) -> Tensor:
        """Compute the vectors [words, width] for `EncoderInput.vectors`.

        features: The features of distinct words or, in a network with a tok2vec, its output
            [tokens, tok2vec_width].
        """
        return self.words(features)

    def encode(self, tokens: DeviceInput, layout: DeviceLayout) -> Encoding:
        """Compute everything that does not depend on a decoding decision.

        tokens: The input of the batch.
        layout: The layout of the batch.
        Returns tensors that can be concatenated on axis 0 with those of other batches.
        """
        words, context = self.encoder(tokens, layout)
        return self.compute_projections(words, context, layout)

    def compute_projections(self, words: Tensor, context: Tensor, layout: DeviceLayout) -> Encoding:
        """Compute the result of `encode`.

        words: [rows, input_width] The encoder's input.
        context: [rows, output_width] The encoder's output.
        layout: The layout of the batch.
        """
        raise NotImplementedError

    def run_both_stages(self, tokens: DeviceInput, layout: DeviceLayout) -> EncoderStates:
        """Run the encoder and its upper stage on `tokens`, which are arranged by `layout`."""
        words, context = self.encoder(tokens, layout)
        return EncoderStates(words, context, self.encoder.run_upper_stage(tokens, context, layout))

    def project_states(self, states: EncoderStates, layout: DeviceLayout) -> Encoding:
        """Compute the result of `encode` from the `states` of a batch with `layout`."""
        return self.compute_projections(states.words, states.context, layout)

    def encode_with_syntax(
        self, tokens: DeviceInput, layout: DeviceLayout
    ) -> tuple[Encoding, TreeScores | WordScores]:
        """Return `encode(tokens, layout)` and the syntax heads' output, from one encoder pass."""
        states = self.run_both_stages(tokens, layout)
        return self.project_states(states, layout), self.syntax(states.upper, layout)

    def compute_syntax_loss(
        self, upper: Tensor, layout: DeviceLayout, targets: WordTargets
    ) -> Tensor | float:
        """Compute the weighted loss of the dependency heads, or 0 if there are none.

        upper: [rows, upper_width] The output of the encoder's upper stage.
        layout: The layout of the batch.
        targets: The per-word targets, with one entry for each row.
        """
        if not (self.config.syntax and isinstance(self.syntax, DependencyHeads)):
            return 0.0
        return self.config.syntax_weight * self.syntax.compute_loss(upper, layout, targets.syntax)

    def compute_loss(
        self, tokens: DeviceInput, layout: HostLayout, gold: Spans, targets: WordTargets
    ) -> Tensor:
        """Compute the loss, summed over the batch.

        tokens: The input of the batch.
        layout: The layout of the batch.
        gold: The gold spans, with rows as offsets.
        targets: The per-word targets, with one entry for each row.
        """
        raise NotImplementedError

    def decode(self, backend: Backend, encoded: Any, rows: Rows) -> Spans:
        """Predict the spans without a beam.

        backend: The backend that computed `encoded`.
        encoded: The result of `encode`.
        rows: The sentences and their regions.
        """
        raise NotImplementedError

    def decode_n_best(
        self, backend: Backend, encoded: Any, rows: Rows, beam_width: int, n: int
    ) -> RankedAnalyses:
        """Predict the best analyses by beam search.

        A network without beam search returns the result of `decode`, with NaN as its probability.

        backend: The backend that computed `encoded`.
        encoded: The result of `encode`.
        rows: The sentences and their regions.
        beam_width: The number of paths that are kept for each sentence.
        n: The maximum number of analyses of each sentence.
        """
        return [(self.decode(backend, encoded, rows), np.full(len(rows.first), np.nan, np.float32))]

    def predict_single(
        self, backend: Backend, tokens: HostInput, layout: HostLayout, rows: Rows
    ) -> tuple[Spans, Floats | None]:
        """Encode and decode one sentence without a beam.

        backend: Runs the network.
        tokens: The input of the sentence.
        layout: Its layout.
        rows: Its regions.
        Returns the sorted spans, and any intents' log-probabilities [1, intents].
        """
        return self.decode(backend, backend.run(self.encode, tokens, layout), rows).sort(), None
