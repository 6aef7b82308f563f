"""A corpus with intents under `spacy train`: choosing a network that learns them, or warning."""

import warnings
from collections.abc import Iterable, Sequence
from itertools import islice

from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import registry

from ..model.thinc_model import get_shim
from ..networks.base import NetworkConfig
from ..networks.slot_filler import SlotFillerConfig
from ..spans.alignment import get_intent
from ..tasks.recipe import TrainingOptions
from ..tasks.registry import SLOT_FILLER, TASKS

_ARCHITECTURE = f"spacy_neuralchunk.{SLOT_FILLER}.v1"
_SAMPLE_SIZE = 1000


class IgnoredCategoriesWarning(UserWarning):
    """The training corpus has `doc.cats`, and the component does not learn them."""


def choose_network(
    examples: Iterable[Example], key: str, options: TrainingOptions
) -> NetworkConfig | None:
    """Return the settings of `neuralchunk train`'s slot filler, or None if there are no intents.

    examples: The corpus, of which only the start is read.
    key: The span group of the gold spans.
    options: The language and the base.
    """
    docs = [example.reference for example in islice(examples, _SAMPLE_SIZE)]
    if not _has_intents(docs):
        return None
    settings = TASKS[SLOT_FILLER].recipe_type(docs, key, options).build_settings()
    model = {"@architectures": _ARCHITECTURE, **settings["component"]["model"]}
    return get_shim(registry.resolve({"model": model})["model"]).config


def warn_of_ignored_categories(
    name: str, docs: Sequence[Doc], config: NetworkConfig | None
) -> None:
    """Warn that a component does not learn the categories, with the setting that changes this.

    name: The component's name.
    docs: Gold Docs with categories.
    config: The settings of its network, or None if that is a base's or a sourced one.
    """
    architecture = f'`@architectures = "{_ARCHITECTURE}"` and `intents = true`'
    if not _has_intents(docs):
        hint = "They are intents only if each text has just one. Add a textcat_multilabel."
    elif config is None:
        hint = (
            f"To learn them as intents, set {architecture} in [components.{name}.model], and the "
            f'trained pipeline as `base` with `keep = "encoder"` in [initialize.components.{name}].'
        )
    elif isinstance(config, SlotFillerConfig):
        hint = f"To learn them as intents, pass --components.{name}.model.intents true."
    else:
        hint = f"To learn them as intents, set {architecture} in [components.{name}.model]."
    message = f"'{name}' ignores the corpus's doc.cats. {hint}"
    warnings.warn(message, IgnoredCategoriesWarning, stacklevel=1)


def _has_intents(docs: Sequence[Doc]) -> bool:
    intents = [get_intent(doc) for doc in docs if doc.cats]
    return bool(intents) and all(intents)
