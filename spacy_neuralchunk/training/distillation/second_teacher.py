"""Training a student's trunk on the mean of its labels and another chunker's probabilities."""

from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor

from ...errors import NeuralChunkError
from ...model.checkpoint import Checkpoint
from ...networks.decoding.steps import tile_sentences
from ...networks.encoders.words import WordFeatures
from ...networks.labels import Spans, WordTargets
from ...networks.layout import DeviceInput, HostLayout, to_device
from ...networks.model3 import ModelIII

_TEACHER_WEIGHT = 0.4  # of the second teacher's probabilities in the target


@dataclass
class _TrunkObjective:
    """Replaces two methods of `student`. In training, word vectors include the `teacher`'s."""

    student: ModelIII
    teacher: ModelIII
    word_ids: Tensor  # [student words + 1] the teacher's id of each word

    def embed_words(self, features: WordFeatures[Tensor]) -> Tensor:
        vectors = self.student.words(features)
        if not self.student.training:
            return vectors
        with torch.no_grad():
            others = self.teacher.words(
                features._replace(word_ids=self.word_ids[features.word_ids])
            )
        return torch.cat([vectors, others], 1)

    def compute_loss(
        self, tokens: DeviceInput, layout: HostLayout, gold: Spans, targets: WordTargets
    ) -> Tensor:
        student, teacher, rows = self.student, self.teacher, to_device(layout, self.student.device)
        widths = [student.config.word_width, teacher.config.word_width]
        vectors, others = tokens.vectors.split(widths, 1)
        _, context = student.encoder(tokens._replace(vectors=vectors), rows)
        with torch.no_grad():
            _, teacher_context = teacher.encoder(tokens._replace(vectors=others), rows)
            probabilities = teacher.side_tagger(teacher_context).softmax(1) * rows.is_token
        tiles = tile_sentences(layout.is_token[:, 0] > 0, gold)
        label_loss = student.side_tagger.compute_loss(context, tiles)
        teacher_loss = -(probabilities * student.side_tagger(context).log_softmax(1)).sum()
        return (1 - _TEACHER_WEIGHT) * label_loss + _TEACHER_WEIGHT * teacher_loss


def add_second_teacher(student: Checkpoint, teacher: Checkpoint) -> None:
    """Make updates train only the word features, the trunk and the auxiliary tagger of `student`.

    student: A chunker with `tag_loss`. Its other heads must be trained again afterwards.
    teacher: Another, with the same labels and kinds of word features.
    """
    pair = student, teacher
    if not all(getattr(checkpoint.config, "tag_loss", False) for checkpoint in pair):
        raise NeuralChunkError("A second teacher and its student both need tag_loss = true.")
    if list(student.vocabulary.labels) != list(teacher.vocabulary.labels):
        raise NeuralChunkError(
            f"The second teacher has the labels {teacher.vocabulary.labels}. Expected the "
            f"student's, {student.vocabulary.labels}."
        )
    device = student.network.device
    word_ids = [0, *teacher.vocabulary.words.get_ids(list(student.vocabulary.words.counts))]
    networks = (cast(ModelIII, checkpoint.network.to(device)) for checkpoint in pair)
    objective = _TrunkObjective(next(networks), next(networks), torch.tensor(word_ids).to(device))
    methods = {"embed_words": objective.embed_words, "compute_loss": objective.compute_loss}
    vars(student.network).update(methods)
