"""The tag guide against a direct sum over each chunk's BIOES tags."""

import numpy as np
import pytest
import torch

from spacy_neuralchunk.errors import NeuralChunkError
from spacy_neuralchunk.networks.decoding.steps import StepPlanner
from spacy_neuralchunk.networks.heads.auxiliary_tagger import AuxiliaryTagger
from spacy_neuralchunk.networks.heads.tag_guide import TagGuide
from spacy_neuralchunk.networks.layout import build_layout, to_device
from tests.toy import SMALL_CONVOLUTIONS, make_pipeline

LABELS, MAX_LENGTH = (1, 2), 3
TAGS = ["O", *(f"{prefix}{label}" for label in LABELS for prefix in "SEBI")]


def list_tag_sequences(length):
    prefixes = "S" if length == 1 else "B" + "I" * (length - 2) + "E"
    sequences = [[f"{prefix}{label}" for prefix in prefixes] for label in LABELS]
    return [["O"], *sequences] if length == 1 else sequences


@pytest.mark.parametrize("seed", range(3))
@torch.no_grad()
def test_end_scores_are_the_best_tag_sequence_plus_lookahead(seed):
    torch.manual_seed(seed)
    layout = build_layout(np.array([5, 2]))
    context, tagger = torch.randn(len(layout.cell), 6) * 3, AuxiliaryTagger(6, len(LABELS))
    rows = [dict(zip(TAGS, row, strict=True)) for row in tagger(context).log_softmax(1).tolist()]
    starts, guide = np.flatnonzero(layout.is_token), TagGuide(len(LABELS), MAX_LENGTH, 4.0)
    planner = StepPlanner(np.arange(MAX_LENGTH)[:, None], len(rows), MAX_LENGTH)
    step = planner.plan_step(starts, starts + 1, layout.lengths, slice(None))
    layout_tensors, step = to_device((layout, step), torch.device("cpu"))
    scores = guide.score_ends(guide(tagger, context, layout_tensors), step)

    for query, start in enumerate(starts):
        stop = layout.last[layout.sentence[start]] + 1
        for end in range(start + 1, min(start + MAX_LENGTH, stop) + 1):
            expected = max(
                sum(rows[i][tag] for i, tag in enumerate(tags, start))
                for tags in list_tag_sequences(end - start)
            )
            if end < stop:
                expected += max(rows[end][tag] for tag in TAGS if tag[0] in "OSB")
            assert scores[end - start - 1, query].item() == pytest.approx(expected, abs=1e-4)


def test_tag_guide_requires_tag_loss():
    with pytest.raises(NeuralChunkError, match="tag_guide needs tag_loss"):
        make_pipeline(model=SMALL_CONVOLUTIONS | {"guided_pointer": False, "tag_guide": True})
