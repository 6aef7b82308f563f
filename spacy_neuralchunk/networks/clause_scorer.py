"""A network that scores every candidate span of a sentence as a clause."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor, nn

from .base import CorpusSizes, EncoderStates, NetworkConfig, SpanNetwork
from .encoders.bilstm import BiLstmConfig
from .heads.clauses import MAX_CLAUSE_LENGTH, ClauseHead, ClauseTables
from .labels import Spans, WordTargets, sum_cross_entropy
from .layout import Backend, DeviceInput, DeviceLayout, HostLayout, Rows, to_device

_SIDE_TASK_WEIGHT = 0.5


@dataclass(frozen=True, kw_only=True)
class ClauseScorerConfig(NetworkConfig):
    """The settings of `ClauseScorer`."""

    fixed = ("role_heads",)
    bilstm = BiLstmConfig(hidden_width=126)

    side_tasks: Sequence[str] = ("tag", "chunks")
    word_dropout: float = 0.15
    word_width: int = 94
    span_width: int = 128


class ClauseScorer(SpanNetwork):
    """An encoder with a `ClauseHead`."""

    config_type = ClauseScorerConfig
    window = MAX_CLAUSE_LENGTH
    n_decisions = 3

    def __init__(self, config: ClauseScorerConfig, sizes: CorpusSizes) -> None:
        super().__init__(config, sizes)
        self.encoder = encoder = config.build_encoder(sizes)
        self.clauses = ClauseHead(encoder, config.span_width, sizes.n_labels)
        tagger_widths = encoder.upper_width, sizes.n_tags + 1
        self.taggers = nn.ModuleList(nn.Linear(*tagger_widths) for _ in config.side_tasks)
        self.add_syntax_heads(sizes)

    def encode(self, tokens: DeviceInput, layout: DeviceLayout) -> ClauseTables:
        return self.project_states(self.run_both_stages(tokens, layout), layout)

    def project_states(self, states: EncoderStates, layout: DeviceLayout) -> ClauseTables:
        return self.clauses(self.encoder.run_clause_stage(states.upper, layout))

    def compute_loss(
        self, tokens: DeviceInput, layout: HostLayout, gold: Spans, targets: WordTargets
    ) -> Tensor:
        device_layout, side_tags = to_device((layout, targets.side_tags), self.device)
        upper = self.run_both_stages(tokens, device_layout).upper
        states = self.encoder.run_clause_stage(upper, device_layout)
        loss = self.clauses.compute_loss(states, layout, gold)
        for tagger, tags in zip(self.taggers, side_tags.T, strict=True):
            loss = loss + _SIDE_TASK_WEIGHT * sum_cross_entropy(tagger(upper), tags)
        return loss + self.compute_syntax_loss(upper, device_layout, targets)

    def decode(self, backend: Backend, encoded: ClauseTables, rows: Rows) -> Spans:
        return self.clauses.decode_clauses(backend, encoded, rows)
