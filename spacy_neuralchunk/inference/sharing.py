"""Running one encoder pass for two networks that have the same encoder."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from ..networks.base import Encoding, SpanNetwork
from ..networks.labels import Spans
from ..networks.layout import DeviceInput, DeviceLayout, Ints, concatenate_ranges
from ..text.sentences import SentenceBatch
from .batching import SequenceWindows

_SHARED_MODULES = ("words", "encoder", "syntax")


def has_same_encoder(first: SpanNetwork, second: SpanNetwork) -> bool:
    """Whether `first` and `second` compute the same states and syntax from the same word ids."""
    configs = first.config, second.config
    if any(c.given or c.static_width or c.tok2vec_width or not c.syntax for c in configs):
        return False
    if configs[0].encoder != configs[1].encoder or first.device != second.device:
        return False
    a, b = (
        {k: v for k, v in network.state_dict().items() if k.partition(".")[0] in _SHARED_MODULES}
        for network in (first, second)
    )
    return a.keys() == b.keys() and all(torch.equal(a[name], b[name]) for name in a)


@dataclass(frozen=True)
class JointEncoder:
    """Runs `network.encode_with_syntax`, and projects the same states for `companion`."""

    network: SpanNetwork
    companion: SpanNetwork

    def __call__(self, tokens: DeviceInput, layout: DeviceLayout) -> tuple[Encoding, ...]:
        states = self.network.run_both_stages(tokens, layout)
        encoded, other = (n.project_states(states, layout) for n in (self.network, self.companion))
        return encoded, self.network.syntax(states.upper, layout), other


class SharedOutput(NamedTuple):
    """What another network's encoder pass yielded for this one. It holds no Doc."""

    words: list[str]
    word_ids: Ints  # [visible tokens]
    lengths: Ints  # [visible tokens] the length of the sentence that starts at each token, or 0
    spans: Spans
    syntax: np.ndarray  # [visible tokens, columns]

    def select_reusable(
        self, sentences: SentenceBatch, windows: SequenceWindows
    ) -> tuple[Spans, SequenceWindows] | None:
        """Return the spans of those `sentences` that are unchanged, and the remaining `windows`.

        A component in between may have split some. Returns None if the tokens differ.
        """
        if not self._has_same_tokens(sentences):
            return None
        is_same = self.lengths[sentences.starts] == sentences.lengths
        is_reused = np.zeros(len(self.word_ids), bool)
        is_reused[concatenate_ranges(sentences.starts[is_same], sentences.lengths[is_same])] = True
        remaining = windows.select(np.flatnonzero(~is_reused[windows.start]))
        return self.spans.select(is_reused[self.spans.start]), remaining

    def _has_same_tokens(self, sentences: SentenceBatch) -> bool:
        if self.words == sentences.words:
            return np.array_equal(self.word_ids, sentences.word_ids)
        # The words of a single sentence are not always deduplicated.
        encoded, other = ([b.words[i] for i in b.word_ids.tolist()] for b in (self, sentences))
        return encoded == other
