"""The JSON header of a saved model. Every stored key is mapped to its attribute here."""

from dataclasses import fields
from typing import Any

from ..inference.vocabulary import SyntaxVocabulary, Vocabulary, WordVocabulary
from ..networks.base import NetworkConfig
from ..networks.encoders.bilstm import BiLstmConfig
from ..networks.encoders.convolutions import ConvolutionConfig
from ..networks.encoders.two_stage import TwoStageConfig
from ..tasks.registry import NETWORKS, get_network_type
from ..text.lexicon import Lexicon

Json = dict[str, Any]

ENCODERS = {"Convolutions": ConvolutionConfig, "BiLSTM": BiLstmConfig, "TwoStage": TwoStageConfig}
# These keys are named as the attributes. A key that a file lacks has the attribute's default.
CHECKPOINT_KEYS = ("calibration", "updates_since_parses", "intent_scale", "clause_calibration")
# Maps attributes to stored keys.
_VOCABULARY_KEYS = {
    "labels": "labels",
    "max_span_length": "longest",
    "tags": "tags",
    "intents": "intents",
    "punctuation": "marks",
    "annotated_values": "marked_values",
    # `WordVocabulary`
    "counts": "words",
    "symbols": "symbols",
    "capitalized": "capitalised",
    "is_cased": "cased",
    "is_punctuated": "punctuated",
    # `SyntaxVocabulary`
    "word_tags": "word_tags",
    "lemma_rules": "lemma_rules",
    "morphs": "morphs",
    "relations": "relations",
    # `Lexicon`
    "value_lists": "value_lists",
    "synonyms": "synonyms",
    "patterns": "patterns",
}
_VOCABULARY_PARTS = {"words": WordVocabulary, "syntax": SyntaxVocabulary, "lexicon": Lexicon}


def migrate_tensor_name(name: str, header: Json) -> str:
    """Return the current name of the tensor `name` in a file with `header`."""
    is_current = name.startswith(("words.", "encoder.", "taggers.", "syntax.", "clauses."))
    is_moved = header["sizes"]["network"] == "ClauseScorer" and not is_current
    return f"clauses.{name}" if is_moved else name


def serialize_vocabulary(vocabulary: Vocabulary) -> Json:
    """Return the header's `inventory` for `vocabulary`. `spacy init labels` writes it too."""
    parts = [vocabulary, *(getattr(vocabulary, name) for name in _VOCABULARY_PARTS)]
    return {key: getattr(part, name) for part in parts for name, key in _get_keys(type(part))}


def deserialize_vocabulary(stored: Json, vocabulary_type: type[Vocabulary]) -> Vocabulary:
    """Build a `vocabulary_type` from the result `stored` of `serialize_vocabulary`."""

    def read_attributes(part_type: type) -> Json:
        return {name: stored[key] for name, key in _get_keys(part_type) if key in stored}

    parts = {name: kind(**read_attributes(kind)) for name, kind in _VOCABULARY_PARTS.items()}
    return vocabulary_type(**read_attributes(vocabulary_type), **parts)


def _get_keys(part_type: type) -> list[tuple[str, str]]:
    names = (field.name for field in fields(part_type) if field.name not in _VOCABULARY_PARTS)
    return [(name, _VOCABULARY_KEYS[name]) for name in names]


def serialize_config(config: NetworkConfig) -> Json:
    """Return the header's `sizes` for `config`. The keys are the architectures' settings."""
    encoder_name = next(name for name, kind in ENCODERS.items() if kind is type(config.encoder))
    names = {"network": get_network_type(config).__name__, "encoder_type": encoder_name}
    return vars(config) | {"encoder": vars(config.encoder)} | names


def deserialize_config(stored: Json) -> NetworkConfig:
    """Build a config from the result `stored` of `serialize_config`."""
    stored = dict(stored)
    config_type = NETWORKS[stored.pop("network")].config_type
    if "encoder" not in stored:  # format 1 has the BiLSTM's settings among the others
        stored["encoder"] = {key: stored.pop(key, 1) for key in ("hidden_width", "n_layers")}
    stored.setdefault("role_heads", stored.get("syntax", False))  # as all heads were in format 2
    encoder = ENCODERS[stored.pop("encoder_type", "BiLSTM")](**stored.pop("encoder"))
    return config_type(encoder=encoder, **stored)
