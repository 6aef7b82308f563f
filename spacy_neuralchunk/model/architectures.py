"""The registered architectures. Their settings are the fields of their config classes."""

from collections.abc import Callable
from dataclasses import fields, replace
from inspect import Parameter, Signature
from typing import Any, TypeVar

from spacy.util import registry

from ..errors import NeuralChunkError
from ..networks.encoders.base import EncoderConfig
from ..tasks.registry import NETWORKS
from .schema import ENCODERS
from .thinc_model import SpanModel, Tok2Vec, make_model

T = TypeVar("T")

_OPTIONAL_WIDTHS = ("affix_width", "spelling_width", "lstm_width", "meaning_width")
_MAY_BE_ZERO = (
    *_OPTIONAL_WIDTHS,
    "character_filters",
    "filtered_words",
    "word_hidden_width",
    "clause_width",
    "intent_mlp_width",
)
_INFERRED_SETTINGS = ("static_width", "tok2vec_width")  # at `initialize`
# These default to None. Older versions of confection cannot validate an `EncoderConfig`.
_OPTIONAL_SETTINGS = {"tok2vec": Tok2Vec, "encoder": object, "hidden_width": int, "n_layers": int}


def _register_architecture(
    name: str, build: Callable[..., T], config_type: type, **optional: type
) -> Callable[..., T]:
    """spaCy reads an architecture's settings and their defaults from its signature."""
    settings: dict[str, tuple[object, object]] = {k: (None, t | None) for k, t in optional.items()}
    for field in fields(config_type):
        default = list(field.default) if isinstance(field.default, tuple) else field.default
        settings.setdefault(field.name, (default, field.type))  # a config file has no tuples
    parameters = [
        Parameter(key, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
        for key, (default, annotation) in settings.items()
        if key not in (*_INFERRED_SETTINGS, *getattr(config_type, "fixed", ()))
    ]
    vars(build)["__signature__"] = Signature(parameters)
    return registry.architectures(f"spacy_neuralchunk.{name}.v1")(build)


def _validate_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Return the settings that are not None."""
    for name, value in settings.items():
        if type(value) is int and value < (minimum := int(name not in _MAY_BE_ZERO)):
            raise NeuralChunkError(f"The model's {name} must be at least {minimum}, not {value}.")
    if min(dilations := settings.get("dilations", [1]), default=0) < 1:
        raise NeuralChunkError(f"dilations must be a list of positive integers, not {dilations}.")
    if settings.get("context_window", 1) % 2 == 0:
        raise NeuralChunkError(f"context_window must be odd, not {settings['context_window']}.")
    if not isinstance(encoder := settings.get("encoder"), EncoderConfig | None):
        raise NeuralChunkError(f"encoder must be one of {[*ENCODERS]}, not {encoder!r}.")
    return {name: value for name, value in settings.items() if value is not None}


def _register_encoder(name: str) -> Callable[..., EncoderConfig]:
    kind = ENCODERS[name]
    return _register_architecture(name, lambda **sizes: kind(**_validate_settings(sizes)), kind)


def _register_network(name: str) -> Callable[..., SpanModel]:
    config_type = NETWORKS[name].config_type

    def build_model(tok2vec: Tok2Vec | None = None, **arguments: object) -> SpanModel:
        settings = _validate_settings(arguments)
        for setting in ("static_vectors", "meaning_width", "window_votes"):
            if tok2vec and settings.get(setting):
                raise NeuralChunkError(f"{setting} is for a model that has no tok2vec. Remove it.")
        if lstm := {k: settings.pop(k) for k in ("hidden_width", "n_layers") if k in settings}:
            if "encoder" in settings:
                raise NeuralChunkError(f"Set {min(lstm)} in the encoder's block, not beside it.")
            settings["encoder"] = replace(config_type.bilstm, **lstm)
        return make_model(config_type(**settings), tok2vec)

    return _register_architecture(name, build_model, config_type, **_OPTIONAL_SETTINGS)


build_convolutions, build_bilstm, build_two_stage = map(_register_encoder, ENCODERS)
build_model3, build_model2, build_model1 = map(_register_network, ("ModelIII", "ModelII", "ModelI"))
build_tagger, build_hammerton = map(_register_network, ("Tagger", "Hammerton"))
build_slot_filler, build_clause_scorer = map(_register_network, ("SlotFiller", "ClauseScorer"))


@registry.architectures("spacy_neuralchunk.DefaultChunker.v1")
def build_default_chunker() -> SpanModel:
    """Build a Model III that uses the bundled weights until it is trained."""
    return make_model(NETWORKS["ModelIII"].config_type(), None, uses_bundled=True)


@registry.architectures("spacy_neuralchunk.DefaultClauseFinder.v1")
def build_default_clause_finder() -> SpanModel:
    """Build a clause scorer that uses the bundled weights until it is trained."""
    return make_model(NETWORKS["ClauseScorer"].config_type(), None, uses_bundled=True)
