"""The task of finding phrases."""

from collections.abc import Iterable
from functools import cached_property

from spacy.tokens import Doc

from ..dependency_rules.parses import is_parsed
from ..networks.model3 import ModelIII
from ..networks.tagging import ModelI, ModelII, Tagger
from ..spans.chunks import CLAUSES_KEY, NOUN_PHRASE
from . import recipe
from .base import Task
from .recipe import Recipe, Settings

_TREEBANK_DROPOUT = 0.25
_TWO_STAGE_ENCODER = {"@architectures": "spacy_neuralchunk.TwoStage.v1"}
_TWO_STAGE_SETTINGS = {
    "encoder": _TWO_STAGE_ENCODER,
    "word_width": 224,
    "word_hidden_width": 256,
    "word_dropout": 0.03,
    "syntax": True,
    "guided_pointer": False,
    "tag_guide": True,
    "int8_decoder": False,
}
_TWO_STAGE_READER_SETTINGS = {"substitution": 0.6, "rare_word_dropout": 3.0}
_CLAUSE_WIDTH, _CLAUSE_LAYERS = 64, ["a2:32", "f192"] * 4
_MAX_MUON_WARMUP_STEPS = 200


class ChunkingRecipe(Recipe):
    """On a treebank, Model III also trains the syntax heads."""

    # Everything but the encoder is as narrow as accuracy allows.
    student_settings = recipe.STUDENT_WORD_SETTINGS | {
        "decoder_width": 14,
        "pointer_width": 16,
        "chunk_width": 16,
        "filtered_words": 3,
        "guided_pointer": True,
        "tag_loss": True,
    }

    @cached_property
    def _is_treebank(self) -> bool:
        return has_noun_phrases(filter(is_parsed, self.docs), self.key)

    def build_settings(self) -> Settings:
        if not self._is_treebank:
            return super().build_settings()
        learn_rate = min(self.learn_rate, recipe.STUDENT_LEARN_RATE)
        model = self.student_settings | {"word_dropout": 0.15, "syntax": True}
        settings = recipe.make_settings(model, {"typos": 1.0}, _TREEBANK_DROPOUT, learn_rate)
        settings["component"]["noun_chunks"] = True
        return settings

    def compute_batch_size_and_steps(self, word_count: int) -> tuple[int, int]:
        if not self._is_treebank:
            return super().compute_batch_size_and_steps(word_count)
        # The syntax heads regularize the encoder, so it can train for longer.
        return recipe.scale_by_budget(word_count, 400 if word_count < 150_000 else 600, 1.5)

    def configure_student(self, config: Settings, word_count: int, is_parsed: bool) -> None:
        super().configure_student(config, word_count, is_parsed or self._is_treebank)
        has_clauses = any(CLAUSES_KEY in doc.spans for doc in self.docs)
        if is_parsed and (has_clauses or word_count >= recipe.LARGE_CORPUS_WORD_COUNT):
            self._configure_two_stage_student(config, has_clauses)

    def _configure_two_stage_student(self, config: Settings, has_clauses: bool) -> None:
        """Train one network for chunks, syntax and any clauses, with Muon."""
        model = self.student_settings | _TWO_STAGE_SETTINGS
        if has_clauses:
            encoder = {**_TWO_STAGE_ENCODER, "clause_layers": _CLAUSE_LAYERS}
            model |= {"clause_width": _CLAUSE_WIDTH, "encoder": encoder}
        reader = _TWO_STAGE_READER_SETTINGS | {"sort_by_length": self.options.gpu_id < 0}
        learn_rate = recipe.LOW_LEARN_RATE if self.options.base else recipe.LEARN_RATE
        recipe.merge_settings(config, recipe.make_settings(model, reader, 0.0, learn_rate))
        if has_clauses:  # The gold corpus is not a treebank, though a model may have parsed it.
            config["component"].pop("noun_chunks", None)
        training = config["training"]
        # The last weights are kept: the dev set is too small to rank the last few checkpoints.
        steps = training["eval_frequency"] = training["max_steps"]
        optimizer = {"@optimizers": "spacy_neuralchunk.Muon.v1", "L2": 0.1, "use_averages": False}
        optimizer["learn_rate"] = {"warmup_steps": min(steps // 10 + 1, _MAX_MUON_WARMUP_STEPS)}
        recipe.merge_settings(training["optimizer"], optimizer)


class ChunkingTask(Task):
    """Chunking with Model III."""

    networks = (ModelIII,)
    recipe_type = ChunkingRecipe
    has_beam_search = True  # over the pointer's and the decoder's scores


class TaggingTask(Task):
    """Chunking by IOB tags, with the paper's other models."""

    networks = (ModelII, ModelI, Tagger)


def has_noun_phrases(docs: Iterable[Doc], key: str) -> bool:
    """Whether one of `docs` has a span labelled NP in the group `key`."""
    return any(span.label_ == NOUN_PHRASE for doc in docs for span in doc.spans.get(key, ()))
