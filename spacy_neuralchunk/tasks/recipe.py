"""The default training settings, as overrides of `training/recipe.cfg`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Any, ClassVar

from spacy.tokens import Doc

from ..text.languages import get_language_rules
from ..text.lexicon import Lexicon

Settings = dict[str, Any]  # a section of a spaCy config

BUNDLED = "shipped"  # as a base, the bundled weights
CONVOLUTIONS = {"@architectures": "spacy_neuralchunk.Convolutions.v1"}
# Hashed spelling features cost far less than a character CNN, and suffice with enough text.
STUDENT_WORD_SETTINGS = {
    "character_filters": 0,
    "affix_width": 0,
    "spelling_width": 64,
    "word_dropout": 0.05,
    "word_width": 128,
}
LEARN_RATE, STUDENT_LEARN_RATE = 0.004, 0.003
LOW_LEARN_RATE = 0.0005  # for a base that should change little
_FINE_TUNING_LEARN_RATE = 0.0025  # `LEARN_RATE` would cause catastrophic forgetting

_MAX_EPOCHS, _MIN_EPOCHS, _MIN_STEPS = 30, 8, 600
_WORD_BUDGET = 1_200_000  # about two minutes of training on one core
LARGE_CORPUS_WORD_COUNT = 1_000_000  # too many to overfit
_WORDS_PER_EVALUATION, _MAX_EVALUATIONS = 15_000, 10
_TRANSFORMER_EPOCHS = 5


@dataclass(frozen=True)
class TrainingOptions:
    """The options of `neuralchunk train` of the same names, and two that are derived.

    architecture: The name of the network. By default it is chosen from the corpus.
    is_replay_finetuning: Whether only synthetic text represents the base's labels.
    """

    lang: str = "en"
    vectors: str | None = None
    base: str | None = None
    keep: str = "all"
    seed: int = 0
    steps: int | None = None
    gpu_id: int = -1
    transformer: str | None = None
    set_ents: bool | None = None
    architecture: str = ""
    is_replay_finetuning: bool = False

    def apply_default_base(self) -> "TrainingOptions":
        """Start from the bundled encoder, if there is one and nothing else is pretrained."""
        is_pretrained = self.base is not None or self.vectors or self.transformer
        if is_pretrained or not get_language_rules(self.lang).has_weights:
            return self
        return replace(self, base=BUNDLED, keep="encoder")


@dataclass
class Recipe:
    """Settings for one run. Each task subclasses it. The section `component` is the component's.

    docs: The gold training Docs.
    key: The span group of their gold spans.
    options: The user's options.
    """

    student_settings: ClassVar[Settings] = STUDENT_WORD_SETTINGS  # of the model, on a large corpus
    max_dev_size: ClassVar[float] = inf  # in distinct texts, if the dev set is held out

    docs: Sequence[Doc]
    key: str
    options: TrainingOptions

    @property
    def word_count(self) -> int:
        return sum(map(len, self.docs))

    @property
    def learn_rate(self) -> float:
        return _FINE_TUNING_LEARN_RATE if self.options.base else LEARN_RATE

    def build_settings(self) -> Settings:
        """Return the model's settings, the augmentation rates, dropout and the learning rate."""
        return make_settings({"word_dropout": 0.15}, {}, 0.2, self.learn_rate)

    def build_schedule(self, word_count: int) -> Settings:
        """Return the `[training]` settings that scale with the corpus's `word_count`."""
        if self.options.transformer:
            batch_size, steps = scale_by_square_root(word_count, _TRANSFORMER_EPOCHS)
        else:
            batch_size, steps = self.compute_batch_size_and_steps(word_count)
        steps = self.options.steps or steps
        # A small dev set would select a checkpoint by noise, so a small corpus trains to the end.
        evaluation_count = min(max(word_count // _WORDS_PER_EVALUATION, 1), _MAX_EVALUATIONS)
        interval = max(steps // evaluation_count, 1)
        return {
            "max_steps": steps - steps % interval,  # so that the last step is evaluated
            "eval_frequency": interval,
            "batcher": {"size": batch_size},
            "optimizer": {"learn_rate": {"warmup_steps": min(max(steps // 25, 1), 600)}},
        }

    def compute_batch_size_and_steps(self, word_count: int) -> tuple[int, int]:
        """Return the words per batch and the number of updates, for `word_count` words."""
        return scale_by_budget(word_count, max_batch_size=600, budget_factor=1)

    def configure_replay_finetuning(self) -> TrainingOptions:
        """Return the options for a run in which synthetic text represents the base's labels."""
        return self.options

    def choose_student_base(self) -> TrainingOptions:
        """Return the options for a `distill` run without `--base`."""
        return self.options

    def select_teacher_lexicon(self, lexicon: Lexicon) -> Lexicon:
        """Return the part of the teacher's `lexicon` that a student inherits."""
        return Lexicon()

    def configure_student(self, config: Settings, word_count: int, is_parsed: bool) -> None:
        """Set up training on gold and model-labelled text together.

        config: The whole config, which is modified.
        word_count: The size of both together.
        is_parsed: Whether the model-labelled text has dependency trees.
        """
        training, reader = config["training"], config["corpora"]["train"]
        reader["gold"] |= {"typed": 0.5, "lower_case": 0.15, "headline_case": 0.02, "typos": 0.0}
        reader["@readers"] = "spacy_neuralchunk.Packed.v1"
        reader["batch_size"] = training["batcher"]["size"]
        batcher = {"@batchers": "spacy.batch_by_sequence.v1", "size": 1, "get_length": None}
        training["batcher"] = batcher
        if word_count >= LARGE_CORPUS_WORD_COUNT:
            learn_rate = LOW_LEARN_RATE if self.options.base else STUDENT_LEARN_RATE
            model = self.student_settings | {"syntax": is_parsed}
            merge_settings(config, make_settings(model, {}, 0.0, learn_rate))
            training["optimizer"] |= {"L2": 0.02, "use_averages": False}


def scale_by_budget(word_count: int, max_batch_size: int, budget_factor: float) -> tuple[int, int]:
    """Return a batch size and a step count that train on a bounded number of words.

    word_count: The size of the corpus.
    max_batch_size: The limit, unless the corpus is large.
    budget_factor: Multiplies the number of words to train on.
    """
    if word_count >= LARGE_CORPUS_WORD_COUNT:
        return 2500, _MIN_EPOCHS * word_count // 2500
    batch_size = min(max(word_count // 40, 100), max_batch_size)
    budget = int(min(_MAX_EPOCHS * word_count, _WORD_BUDGET) * budget_factor)
    return batch_size, max(max(budget, _MIN_EPOCHS * word_count) // batch_size, _MIN_STEPS)


def scale_by_square_root(word_count: int, epoch_count: int) -> tuple[int, int]:
    """Return a batch size and a step count whose product grows as the root of `word_count`.

    epoch_count: The target, within 400 to 1,800 steps. At least 3 epochs are always run.
    """
    batch_size = max(round(1.4 * word_count**0.5), 100)
    steps = min(max(epoch_count * word_count // batch_size, 400), 1800)
    return batch_size, max(steps, 3 * word_count // batch_size)


def make_settings(model: Settings, reader: Settings, dropout: float, learn_rate: float) -> Settings:
    """Put the settings of the `model` and the training `reader`, `dropout` and the initial
    `learn_rate` into their config sections."""
    training = {"dropout": dropout, "optimizer": {"learn_rate": {"initial_rate": learn_rate}}}
    return {"component": {"model": model}, "corpora": {"train": reader}, "training": training}


def merge_settings(config: Settings, overrides: Settings) -> None:
    """Recursively update `config` with `overrides`."""
    for name, value in overrides.items():
        if isinstance(value, dict):
            merge_settings(config.setdefault(name, {}), value)
        else:
            config[name] = value
