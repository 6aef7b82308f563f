"""The targets and the recipe of the slot filler."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np
from spacy.training import Example

from ...errors import NeuralChunkError
from ...inference.vocabulary import Vocabulary, index_names
from ...networks.base import NetworkConfig
from ...networks.encoders.convolutions import ConvolutionConfig
from ...networks.encoders.two_stage import TwoStageConfig
from ...networks.labels import UNKNOWN_LABEL
from ...networks.layout import Ints
from ...networks.slot_filler import SlotFiller
from ...spans.alignment import get_intent
from ...text.languages import get_language_rules
from ...text.lexicon import Lexicon
from .. import recipe
from ..base import Task
from ..recipe import Recipe, Settings, TrainingOptions
from .vocabulary import SlotVocabulary, SlotVocabularyBuilder

EMBEDDING_WIDTH = 128  # of the bundled English embeddings
_INTENT_MLP_WIDTH = 256
_EPOCH_COUNT = 15
_DROPOUT, _FINE_TUNING_LEARN_RATE = 0.3, 0.0025
# An adversarial step has two passes, so a run has fewer steps.
_ADVERSARIAL_NORM, _ADVERSARIAL_STEP_FRACTION = 2.2, 0.72
_COMMA_FRACTION = 0.15  # of the utterances, after augmentation


class SlotRecipe(Recipe):
    """One recipe for all slot corpora. A smaller corpus has its values swapped more often."""

    # The dev set only calibrates and scores the last weights, so further texts go to training.
    max_dev_size = 300

    @property
    def _is_pretrained_english(self) -> bool:
        return bool(self.options.base) and get_language_rules(self.options.lang).has_weights

    def build_settings(self) -> Settings:
        docs, options = self.docs, self.options
        cased_fraction = sum(doc.text != doc.text.lower() for doc in docs) / len(docs)
        comma_fraction = sum("," in doc.text for doc in docs) / len(docs)
        reader = {
            "swap_values": round(min(0.15 + 10 * self.word_count**-0.5, 0.6), 2),
            "commas": round(max(_COMMA_FRACTION - comma_fraction, _COMMA_FRACTION / 5), 2),
            "bare_values": 0.06,
            "lower_case": round(0.25 * cased_fraction**0.25, 2),
            "headline_case": round(0.2 * cased_fraction**0.25, 2),
        }
        model: Settings = {"intents": all(get_intent(doc) for doc in docs if doc.cats)}
        if not options.base:
            model["encoder"] = {**recipe.CONVOLUTIONS, "dilations": [1, 2, 1, 1]}
            model["window_votes"] = not options.transformer  # no gain with pretrained weights
        elif self._is_pretrained_english:
            model |= {"meaning_width": EMBEDDING_WIDTH, "intent_mlp_width": _INTENT_MLP_WIDTH}
            model["adversarial_norm"] = _ADVERSARIAL_NORM
        rates = _DROPOUT, _FINE_TUNING_LEARN_RATE if options.base else recipe.LEARN_RATE
        rates = (0.0, recipe.LOW_LEARN_RATE) if options.is_replay_finetuning else rates
        settings = recipe.make_settings(model, reader, *rates)
        if model["intents"] and any(doc.cats for doc in docs):
            settings["training"]["score_weights"] = {"intent_acc": 1.0, "wholly_right": 0.0}
        return settings

    def build_schedule(self, word_count: int) -> Settings:
        schedule = super().build_schedule(word_count)
        return schedule | {"eval_frequency": schedule["max_steps"]}  # keeps the last weights

    def compute_batch_size_and_steps(self, word_count: int) -> tuple[int, int]:
        batch_size, steps = recipe.scale_by_square_root(word_count, _EPOCH_COUNT)
        fraction = _ADVERSARIAL_STEP_FRACTION if self._is_pretrained_english else 1
        return batch_size, round(fraction * steps)

    def configure_replay_finetuning(self) -> TrainingOptions:
        steps = self.options.steps or min(max(self.word_count // 10, 300), 1800)
        return replace(self.options, steps=steps, is_replay_finetuning=True)

    def choose_student_base(self) -> TrainingOptions:
        return self.options.apply_default_base()

    def select_teacher_lexicon(self, lexicon: Lexicon) -> Lexicon:
        labels = {span.label_ for doc in self.docs for span in doc.spans[self.key]}
        return lexicon.select_labels(labels)

    def configure_student(self, config: Settings, word_count: int, is_parsed: bool) -> None:
        reader = config["corpora"]["train"]
        reader["@readers"] = "spacy_neuralchunk.Mixed.v1"  # slot augmentation works on Docs
        reader["gold_share"] = round(min(max(self.word_count / word_count, 0.25), 0.9), 2)


class SlotTask(Task):
    """Slot filling and intent classification."""

    networks = (SlotFiller,)
    vocabulary_type = SlotVocabulary
    builder_type = SlotVocabularyBuilder
    recipe_type = SlotRecipe
    has_beam_search = True  # over the lattice of the semi-Markov CRF

    def check_packed_training(self) -> None:
        raise NeuralChunkError("Packed.v1 cannot train a slot filler. Use Mixed.v1.")

    def inherit_encoder(self, config: NetworkConfig, base: NetworkConfig) -> NetworkConfig:
        config = super().inherit_encoder(config, base)
        match config.encoder:
            # A slot filler has its own BiLSTM. The base's, or its layers from the first attention
            # layer up, would add latency and no accuracy.
            case ConvolutionConfig() as encoder if type(base) is not type(config):
                return replace(config, encoder=replace(encoder, lstm_width=0))
            case TwoStageConfig() as encoder if type(base) is not type(config):
                layers = list(takewhile(lambda layer: layer.startswith("c"), encoder.layers))
                encoder = replace(encoder, layers=layers, upper_layers=(), clause_layers=())
                return replace(config, encoder=encoder)
        return config

    def encode_intents(self, examples: Sequence[Example], vocabulary: Vocabulary) -> Ints:
        if not (intent_ids := index_names(vocabulary.intents)):
            return super().encode_intents(examples, vocabulary)
        intents = [get_intent(example.reference) for example in examples]
        if unknown := next((name for name in intents if name and name not in intent_ids), None):
            raise NeuralChunkError(
                f"The intent '{unknown}' is new to this model. Name the model as `base` in the "
                "component's [initialize.components] block."
            )
        ids = [intent_ids[intent] if intent else UNKNOWN_LABEL for intent in intents]
        return np.repeat(ids, list(map(len, examples)))[:, None]
