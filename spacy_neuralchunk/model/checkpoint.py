"""A model's learned state, and its file format: safetensors with a JSON header."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property
from importlib.resources import files

import safetensors.torch
import torch

from ..errors import NeuralChunkError
from ..inference.vocabulary import Vocabulary, merge_names
from ..networks.base import CorpusSizes, NetworkConfig, SpanNetwork
from ..networks.clause_scorer import ClauseScorer, ClauseScorerConfig
from ..tasks.base import Task
from ..tasks.clauses.task import ClauseVocabulary
from ..tasks.registry import get_network_type, get_task
from . import integrity, schema
from .calibration import Calibration, make_identity_calibration

FORMAT_VERSION = 3
BUNDLED_NETWORK = "network"  # the name of the weights file
CLAUSE_LABEL = "S"  # of the spans that a chunker's clause head predicts
_HEADER_TENSOR = "neuralchunk"
_MAX_UPDATES_WITHOUT_PARSES = 5


class ModelFileError(NeuralChunkError):
    """A saved model cannot be loaded."""


@dataclass
class Checkpoint:
    """Everything that prediction needs.

    vocabulary: The network's inputs and outputs.
    network: The weights.
    calibration: The Platt scaling of the span scores.
    updates_since_parses: The number of consecutive updates without dependency annotation.
    intent_scale: The inverse temperature of the intents' logits.
    clause_calibration: The calibration of the result of `extract_clause_finder`.
    """

    vocabulary: Vocabulary
    network: SpanNetwork
    calibration: Calibration
    updates_since_parses: int = 0
    intent_scale: float = 1.0
    clause_calibration: Calibration = field(
        default_factory=lambda: make_identity_calibration(ClauseScorer.n_decisions)
    )

    @property
    def has_syntax_heads(self) -> bool:
        """Whether the syntax heads are valid. Updates without parses change their input."""
        return self.config.syntax and self.updates_since_parses <= _MAX_UPDATES_WITHOUT_PARSES

    @property
    def config(self) -> NetworkConfig:
        return self.network.config

    @property
    def network_name(self) -> str:
        return type(self.network).__name__

    @cached_property
    def task(self) -> Task:
        return get_task(self.config)

    def reset_calibration(self) -> None:
        """Discard the calibration, which an update of the weights invalidates."""
        self.calibration = make_identity_calibration(self.network.n_decisions)
        self.intent_scale = 1.0

    @classmethod
    def from_config(cls, config: NetworkConfig, vocabulary: Vocabulary) -> "Checkpoint":
        """Create a randomly initialized network with `config`, sized for `vocabulary`."""
        sizes = CorpusSizes(
            n_words=len(vocabulary.words.counts),
            n_labels=len(vocabulary.labels),
            n_tags=len(vocabulary.tags),
            n_word_tags=len(vocabulary.syntax.word_tags),
            max_span_length=vocabulary.max_span_length,
            n_intents=len(vocabulary.intents),
            n_morphs=len(vocabulary.syntax.morphs),
            n_relations=len(vocabulary.syntax.relations),
        )
        network = get_network_type(config)(config, sizes)
        return cls(vocabulary, network.eval(), make_identity_calibration(network.n_decisions))

    def resize_for_vocabulary(
        self, vocabulary: Vocabulary, new_head: NetworkConfig | None = None
    ) -> "Checkpoint":
        """Return a copy with room for a larger vocabulary. The new weights are untrained.

        vocabulary: An extension of the present one, in which no id has changed.
        new_head: If given, keep only the word features and the encoder, and build the rest from it.
        """
        config = get_task(new_head).inherit_encoder(new_head, self.config) if new_head else None
        config, sources = config or self.config, self.network.state_dict()
        if config.role_heads and vocabulary.syntax.relations:  # only dependency heads are trained
            config = replace(config, role_heads=False)
            sources = {name: t for name, t in sources.items() if not name.startswith("syntax.")}
        resized = Checkpoint.from_config(config, vocabulary)
        targets = resized.network.state_dict()
        for name, tensor in sources.items():
            if name == "words.embedding":  # a new word starts from the out-of-vocabulary row
                targets[name][:] = tensor[0]
            if new_head is None or (name.startswith(("words.", "encoder.")) and name in targets):
                targets[name][tuple(map(slice, tensor.shape))].copy_(tensor)
        resized.updates_since_parses = self.updates_since_parses
        return resized

    def add_labels(self, labels: Sequence[str]) -> "Checkpoint":
        """Return an uncalibrated copy that also has `labels`."""
        labels = merge_names(self.vocabulary.labels, labels)
        return self.resize_for_vocabulary(replace(self.vocabulary, labels=labels))

    def extract_clause_finder(self) -> "Checkpoint":
        """Return a clause scorer with copies of this chunker's encoder, syntax and clause heads."""
        settings = {f.name: getattr(self.config, f.name) for f in fields(NetworkConfig)}
        config = ClauseScorerConfig(**settings, span_width=vars(self.config)["clause_width"])
        vocabulary = ClauseVocabulary(
            [CLAUSE_LABEL], ClauseScorer.window, self.vocabulary.words, self.vocabulary.syntax
        )
        tensors = self.network.state_dict()
        with torch.random.fork_rng([]), integrity.AllocationLimit(tensors, {}):
            network = Checkpoint.from_config(config, vocabulary).network
        network.load_state_dict({name: tensors[name] for name in network.state_dict()})
        return Checkpoint(vocabulary, network, self.clause_calibration)

    def to_bytes(self, dtype: torch.dtype = torch.float32) -> bytes:
        """Serialize the checkpoint, with floating-point tensors as `dtype`."""
        header = {
            "format": FORMAT_VERSION,
            "sizes": schema.serialize_config(self.config),
            "inventory": schema.serialize_vocabulary(self.vocabulary),
            **{key: getattr(self, key) for key in schema.CHECKPOINT_KEYS},
        }
        tensors = {
            name: tensor.to("cpu", dtype if tensor.is_floating_point() else tensor.dtype, copy=True)
            for name, tensor in self.network.state_dict().items()
        }
        text = json.dumps(header, separators=(",", ":")).encode()
        tensors[_HEADER_TENSOR] = torch.frombuffer(bytearray(text), dtype=torch.uint8)
        return safetensors.torch.save(tensors, integrity.compute_checksum(tensors))

    @classmethod
    def from_bytes(cls, data: bytes) -> "Checkpoint":
        """Deserialize `data` of any format version. Raises ModelFileError if it is invalid."""
        try:
            header, tensors = _unpack_file(data)
            config = schema.deserialize_config(header["sizes"])
            vocabulary_type = get_task(config).vocabulary_type
            vocabulary = schema.deserialize_vocabulary(header["inventory"], vocabulary_type)
            # Loading must not advance the user's random number generator.
            with torch.random.fork_rng([]), integrity.AllocationLimit(tensors, header["sizes"]):
                network = cls.from_config(config, vocabulary).network
            network.load_state_dict(tensors)
            keys = schema.CHECKPOINT_KEYS
            checkpoint = cls(vocabulary, network, **{k: header[k] for k in keys if k in header})
            values = {key: torch.tensor(getattr(checkpoint, key)) for key in keys}
            integrity.verify_finite([*values.values(), *network.parameters()])
            shapes = values["calibration"].shape, values["clause_calibration"].shape
            if shapes != ((2, network.n_decisions), (2, ClauseScorer.n_decisions)):
                raise make_damaged_model_error()
        except ModelFileError:
            raise
        except (safetensors.SafetensorError, LookupError, TypeError, ValueError, RuntimeError) as e:
            raise make_damaged_model_error() from e
        return checkpoint


def make_damaged_model_error(source: str = "The model data") -> ModelFileError:
    """Return the error for an invalid model, which `source` describes."""
    return ModelFileError(
        f"{source} is cut short, damaged, or not a spacy-neuralchunk model of this architecture. "
        "Copy or train it again."
    )


def _unpack_file(data: bytes) -> tuple[schema.Json, dict[str, torch.Tensor]]:
    tensors = safetensors.torch.load(data)
    header = json.loads(tensors[_HEADER_TENSOR].numpy().tobytes())
    if header["format"] not in range(1, FORMAT_VERSION + 1):
        raise ModelFileError(
            f"This model is saved in format version {header['format']}, and this release reads "
            f"up to version {FORMAT_VERSION}. Upgrade spacy-neuralchunk."
        )
    integrity.verify_checksum(data, tensors)
    del tensors[_HEADER_TENSOR]
    return header, {schema.migrate_tensor_name(name, header): t for name, t in tensors.items()}


def read_bundled_bytes(name: str) -> bytes:
    """Return the contents of the bundled English weights file `name`."""
    return files("spacy_neuralchunk").joinpath(f"model/weights/en/{name}.safetensors").read_bytes()


def load_bundled_checkpoint(nested: bool) -> Checkpoint:
    """Load the bundled clause finder if `nested`, and otherwise the chunker."""
    chunker = Checkpoint.from_bytes(read_bundled_bytes(BUNDLED_NETWORK))
    return chunker.extract_clause_finder() if nested else chunker


@cache
def read_bundled_labels(nested: bool) -> tuple[str, ...]:
    """Return the labels of `load_bundled_checkpoint(nested)` without building its network. spaCy
    asks for them whenever it reads a pipeline's meta."""
    if nested:
        return (CLAUSE_LABEL,)
    inventory = _unpack_file(read_bundled_bytes(BUNDLED_NETWORK))[0]["inventory"]
    return tuple(schema.deserialize_vocabulary(inventory, Vocabulary).labels)
