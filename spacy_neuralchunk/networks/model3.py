"""Model III of Zhai et al. 2017: an encoder, a pointer and a labelling decoder."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor, nn

from ..errors import NeuralChunkError
from .base import CorpusSizes, SpanNetwork
from .decoding import search
from .decoding.steps import Step, StepPlanner, tile_sentences
from .heads.auxiliary_tagger import AuxiliaryTagger
from .heads.clauses import ClauseHead, match_clause_brackets
from .heads.labeller import ChunkTables, Labeller, LabellerConfig
from .heads.pointer import Pointer
from .heads.tag_guide import TagGuide, TagTables
from .labels import UNKNOWN_LABEL, Spans, WordTargets, sum_binary_cross_entropy, sum_nll_loss
from .layout import (
    Backend,
    DeviceInput,
    DeviceLayout,
    Floats,
    HostInput,
    HostLayout,
    Ints,
    Rows,
    to_device,
)
from .ops import MASKED_LOGIT, apply_fused_layers, disable_autocast, take

_SENTENCE_END_LOGIT = 30.0  # added to the draft at the last word of a sentence
# Beyond this absolute draft logit, a guided pointer practically never overrules the draft.
DRAFT_LOGIT_THRESHOLD = 4.0
_NO_QUERIES = slice(0)


@dataclass(frozen=True, kw_only=True)
class ModelIIIConfig(LabellerConfig):
    """The settings of `ModelIII`."""

    fixed = ("given", "side_tasks", "role_heads")

    pointer_width: int = 32
    guided_pointer: bool = False
    filtered_words: int = 0
    shared_draft: bool = True
    tag_loss: bool = False
    tag_guide: bool = False
    clause_width: int = 0  # of a clause head that is trained beside the syntax heads; 0 omits it

    def __post_init__(self) -> None:
        if self.tag_guide and (self.guided_pointer or not self.tag_loss):
            raise NeuralChunkError("tag_guide needs tag_loss = true and guided_pointer = false.")


class Encoded(NamedTuple):
    """The draft, the decoder's initial state, and the tables of the pointer and the labeller."""

    draft: Tensor  # [rows, 1] the logit that a chunk ends at each row
    initial_state: Tensor  # [sentences, decoder_width]
    as_end: Tensor  # [rows, pointer_width] each word as the last of a chunk: W1 h + W2 x
    as_start: Tensor  # [rows, pointer_width] each word as the first of a chunk: W3 x
    labeller: ChunkTables
    guide: TagTables | tuple[()]  # empty without `tag_guide`


class StepOutput(NamedTuple):
    """The result of `ModelIII.run_step`."""

    ends: Tensor  # [lengths, queries, 1] the pointer's scores
    labels: Tensor  # [chunks, labels + 1] log-probabilities
    hidden: Tensor  # [chunks, decoder_width] the hidden state after each chunk
    cell: Tensor  # [sequences, decoder_width] the cell state after the last time step


class ModelIII(SpanNetwork):
    """Chooses the end of each chunk with a pointer, and then its label, from left to right."""

    config_type = ModelIIIConfig
    config: ModelIIIConfig
    window = 512
    n_decisions = 3

    def __init__(self, config: ModelIIIConfig, sizes: CorpusSizes) -> None:
        super().__init__(config, sizes)
        self.encoder = encoder = config.build_encoder(sizes)
        self.encoded_word_width = encoder.input_width
        self.max_span_length = sizes.max_span_length
        self.pointer = Pointer(
            encoder, config.decoder_width, config.pointer_width, sizes.max_span_length
        )
        self.labeller = Labeller(config, encoder, sizes.n_labels, sizes.max_span_length)
        self.drafter = encoder.make_projection(2)
        if config.tag_loss:
            self.side_tagger = AuxiliaryTagger(encoder.output_width, sizes.n_labels)
        if config.tag_guide:
            self.tag_guide = TagGuide(sizes.n_labels, sizes.max_span_length, encoder.output_bound)
        self.add_syntax_heads(sizes)
        if config.clause_width:
            self.clauses = ClauseHead(encoder, config.clause_width, n_labels=1)

    def compute_projections(self, words: Tensor, context: Tensor, layout: DeviceLayout) -> Encoded:
        layers = [self.pointer.end_word, self.pointer.start_word, *self.labeller.word_layers]
        end_word, start_word, *word_projections = apply_fused_layers(words, layers)
        layers = [self.pointer.end_context, self.labeller.summary, self.drafter]
        end_context, summaries, draft = apply_fused_layers(context, layers)
        # The draft predicts the chunk boundaries, which saves decoder calls in greedy search.
        if self.training and not self.config.shared_draft:
            draft = self.drafter(context.detach())
        opens, closes = draft.chunk(2, 1)
        opens = (opens - _SENTENCE_END_LOGIT) * layout.is_token + _SENTENCE_END_LOGIT
        return Encoded(
            closes + take(opens, layout.after),
            self.labeller.compute_initial_state(context, layout),
            end_context + end_word,
            start_word,
            self.labeller.build_tables(word_projections, summaries, layout),
            self.tag_guide(self.side_tagger, context, layout) if self.config.tag_guide else (),
        )

    def run_step(
        self, encoded: Encoded, hidden: Tensor, cell: Tensor, step: Step[Tensor]
    ) -> StepOutput:
        """Advance the decoder. Training, greedy search and beam search all use this method.

        encoded: The result of `encode`.
        hidden: [sequences, decoder_width] The hidden state before the chunks.
        cell: [sequences, decoder_width] The cell state before the chunks.
        step: The chunks to read, and the pointer's queries.
        """
        states, cell = self.labeller.run_decoder(encoded.labeller, hidden, cell, step)
        hidden = take(states, step.state_after)
        ends = self.pointer(encoded.as_end, encoded.as_start, states, step)
        if self.config.guided_pointer:
            # Add the draft's log-probability that the chunk ends at this row and no earlier.
            logits = take(encoded.draft, step.query_lasts)
            ends = ends + logits - nn.functional.softplus(logits).cumsum(0)
        labels = self.labeller.score_labels(hidden, step.length)
        if encoded.guide:
            ends = ends + self.tag_guide.score_ends(encoded.guide, step)
            labels = labels + self.tag_guide.score_labels(encoded.guide, step)
        return StepOutput(ends, labels.log_softmax(1), hidden, cell)

    def label_chunks(self, encoded: Encoded, step: Step[Tensor]) -> Tensor:
        """Return only the labels of `run_step` for `encoded` and `step`, from the initial state.

        Its ONNX graph omits the pointer.
        """
        hidden = encoded.initial_state
        return self.run_step(encoded, hidden, hidden * 0.0, step).labels

    def make_planner(self, lengths: Ints, n_rows: int) -> StepPlanner:
        """Create the step planner for a batch.

        lengths: [sentences] The number of tokens in each sentence.
        n_rows: The number of rows in the batch.
        """
        offsets = np.arange(min(self.max_span_length, max(lengths.tolist())))[:, None]
        return StepPlanner(offsets, n_rows, self.max_span_length, self.config.filtered_words)

    def compute_loss(
        self, tokens: DeviceInput, layout: HostLayout, gold: Spans, targets: WordTargets
    ) -> Tensor:
        """Compute equations 7 and 8 with teacher forcing, for all chunks in one step."""
        start, end, label, _ = tiles = tile_sentences(layout.is_token[:, 0] > 0, gold)
        sentence = layout.last.searchsorted(start)
        planner = self.make_planner(layout.lengths, len(layout.cell))
        step = planner.plan_step(start, end, np.bincount(sentence), slice(None))
        is_too_long = (start + planner.offsets > layout.last[sentence]).T
        offset = np.where(label == UNKNOWN_LABEL, UNKNOWN_LABEL, end - start - 1)
        is_last, is_known = np.zeros_like(layout.is_token), layout.is_token.copy()
        is_last[end - 1], is_known[start[label == UNKNOWN_LABEL] - 1] = 1, 0
        is_known[layout.last] = 0  # the last word of a sentence always ends a chunk
        device_layout, device_step, mask, gold_offset, gold_label, *draft_targets = to_device(
            (layout, step, is_too_long, offset, label, is_last, is_known), self.device
        )

        words, context = self.encoder(tokens, device_layout)
        encoded = self.compute_projections(words, context, device_layout)
        hidden = encoded.initial_state
        with disable_autocast():
            output = self.run_step(encoded, hidden, torch.zeros_like(hidden), device_step)
        ends = output.ends[..., 0].T.masked_fill(mask, MASKED_LOGIT).log_softmax(1)
        loss = sum_nll_loss(ends, gold_offset) + sum_nll_loss(output.labels, gold_label)
        side_loss = sum_binary_cross_entropy(encoded.draft, *draft_targets)
        if self.config.tag_loss:
            side_loss = side_loss + self.side_tagger.compute_loss(context, tiles)
        if (targets.syntax > 0).any():  # the upper stage runs only if it has targets
            upper = self.encoder.run_upper_stage(tokens, context, device_layout)
            side_loss = side_loss + self.compute_syntax_loss(upper, device_layout, targets)
            if self.config.clause_width:
                clauses = match_clause_brackets(targets.syntax, layout)
                states = self.encoder.run_clause_stage(upper, device_layout)
                side_loss = side_loss + self.clauses.compute_loss(states, layout, clauses)
        # The side tasks contribute gradients, but the reported value is the paper's loss.
        return loss + (side_loss - side_loss.detach())

    def decode(self, backend: Backend, encoded: Encoded, rows: Rows) -> Spans:
        return self._run_search(search.search_greedy, backend, encoded, rows)

    def predict_single(
        self, backend: Backend, tokens: HostInput, layout: HostLayout, rows: Rows
    ) -> tuple[Spans, None]:
        encoded = cast(Encoded, backend.run(self.encode, tokens, layout))
        return self._run_search(search.search_single, backend, encoded, rows), None

    def _run_search(
        self, function: Callable[..., Spans], backend: Backend, encoded: Encoded, rows: Rows
    ) -> Spans:
        is_guided = self.config.guided_pointer or self.config.tag_guide
        threshold = DRAFT_LOGIT_THRESHOLD if is_guided else np.inf
        draft = backend.to_host(encoded.draft)[:, 0]
        return function(_Decoder(self, backend, encoded, rows), rows, draft, threshold)

    def decode_n_best(
        self, backend: Backend, encoded: Encoded, rows: Rows, beam_width: int, n: int
    ) -> search.RankedAnalyses:
        return search.search_beam(_Decoder(self, backend, encoded, rows), rows, beam_width, n)


class _Decoder:
    """Implements `search.DraftDecoder` with `ModelIII.run_step`."""

    def __init__(self, network: ModelIII, backend: Backend, encoded: Encoded, rows: Rows) -> None:
        self._network, self._backend, self._encoded = network, backend, encoded
        self._planner = network.make_planner(rows.lengths, len(rows.regions))
        self.n_lengths = len(self._planner.offsets)
        self._state: tuple[Tensor, Tensor] | None = None  # of the paths of a beam search

    def score_chunks(
        self, sentences: Ints, counts: Ints, start: Ints, end: Ints, queried: Ints | slice
    ) -> tuple[Floats, Floats]:
        step = self._planner.plan_step(start, end, counts, queried)
        hidden = self._encoded.initial_state
        hidden = hidden[sentences] if len(sentences) < len(hidden) else hidden
        return self._read_scores(self._run_step(hidden, hidden * 0.0, step))

    def label_chunks(self, counts: Ints, start: Ints, end: Ints) -> Floats:
        step = self._planner.plan_step(start, end, counts, _NO_QUERIES)
        return self._backend.to_host(
            self._backend.run(self._network.label_chunks, self._encoded, step)
        )

    def score_first_lengths(self, sentences: Ints, start: Ints) -> Floats:
        return self.score_chunks(sentences, np.ones_like(start), start, start + 1, slice(None))[0]

    def extend_paths(self, parents: Ints, start: Ints, end: Ints) -> tuple[Floats, Floats]:
        step = self._planner.plan_step(start, end, np.ones_like(start), None)
        initial = self._encoded.initial_state
        hidden, cell = self._state or (initial, initial * 0.0)
        output = self._run_step(hidden[parents], cell[parents], step)
        self._state = output.hidden, output.cell
        return self._read_scores(output)

    def _run_step(self, hidden: Tensor, cell: Tensor, step: Step[np.ndarray]) -> StepOutput:
        return self._backend.run(self._network.run_step, self._encoded, hidden, cell, step)

    def _read_scores(self, output: StepOutput) -> tuple[Floats, Floats]:
        return self._backend.to_host(output.ends)[..., 0].T, self._backend.to_host(output.labels)
