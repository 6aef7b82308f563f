"""Creating the checkpoint from which a component starts training."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from spacy.language import Language
from spacy.training import Corpus, Example
from spacy.util import resolve_dot_names

from ..corpus.docs import ENTITIES, list_annotation_names
from ..errors import NeuralChunkError
from ..inference.vocabulary import Vocabulary, merge_names
from ..model import schema, thinc_model
from ..model.checkpoint import Checkpoint
from ..model.pretrained_embeddings import load_pretrained_embeddings
from ..model.targets import check_gold
from ..networks.base import NetworkConfig
from ..spans.chunks import UNKNOWN
from ..tasks.registry import get_task, is_compatible
from ..text.languages import get_language_rules

_SAMPLE_SIZE = 10


@dataclass
class Initializer:
    """The arguments of one call of a component's `initialize`.

    name: The component's name.
    model: Its model.
    key: The span group of the gold spans.
    get_examples: Returns the training data, or a sample of it.
    nlp: The pipeline, whose config may name the whole corpus.
    base: The checkpoint to fine-tune, if any.
    keep: "all" of `base`, or only its "encoder".
    settings: If given, these replace the network settings of `model`.
    """

    name: str
    model: thinc_model.SpanModel
    key: str
    get_examples: Callable[[], Iterable[Example]]
    nlp: Language | None
    base: Checkpoint | None
    keep: str
    settings: NetworkConfig | None = None

    def __post_init__(self) -> None:
        if self.keep not in ("all", "encoder"):
            raise NeuralChunkError(f"keep must be 'all' or 'encoder', not {self.keep!r}.")
        self._sample = list(islice(self.get_examples(), _SAMPLE_SIZE))
        self._shim, first = thinc_model.get_shim(self.model), self._sample[0].reference
        # `nlp.initialize()` without arguments passes one example with no annotation.
        self._has_data = len(self._sample) > 1 or bool(first.spans or first.ents or first.cats)
        settings = self.settings or self._shim.config
        self._config = self.base.config if self.base and self.keep == "all" else settings
        self._task = get_task(self._config)

    def create_checkpoint(
        self, labels: schema.Json | list[str] | None, added_labels: Sequence[str]
    ) -> Checkpoint | None:
        """Return the initial checkpoint, or None if there is nothing to build a new one from.

        labels: A serialized vocabulary, or labels besides the corpus's.
        added_labels: The labels from `add_label`.
        """
        if isinstance(labels, dict):
            vocabulary = self._load_vocabulary(labels)
        else:
            added_labels = [*added_labels, *(labels or ())]
            if not (self._has_data or self.base):
                if not added_labels:
                    return None
                if self._has_weights():
                    return self._add_labels(self._shim.ensure_checkpoint(), added_labels)
            vocabulary = self._scan_corpus() if self._has_data else self._task.vocabulary_type()
        vocabulary = replace(vocabulary, labels=merge_names(added_labels, vocabulary.labels))
        keeps_syntax = self.base and self.keep == "all"
        if self._config.syntax and not (vocabulary.syntax.word_tags or keeps_syntax):
            raise NeuralChunkError("syntax=true needs gold Docs with parts of speech and a parse.")
        config = thinc_model.infer_input_widths(self.model, [eg.predicted for eg in self._sample])
        config = self.settings or config
        if self.base:
            return self._extend_base(self.base, config, vocabulary)
        return load_pretrained_embeddings(Checkpoint.from_config(config, vocabulary))

    def _has_weights(self) -> bool:
        has_bundled = get_language_rules(self._sample[0].reference.lang_).has_weights
        return self._shim.is_initialized or (self._shim.uses_bundled and has_bundled)

    def _add_labels(self, checkpoint: Checkpoint, labels: Sequence[str]) -> Checkpoint:
        resized = checkpoint.add_labels(labels)
        resized.calibration, resized.intent_scale = checkpoint.calibration, checkpoint.intent_scale
        return resized

    def _extend_base(
        self, base: Checkpoint, config: NetworkConfig, vocabulary: Vocabulary
    ) -> Checkpoint:
        if not is_compatible(base.network_name, self._shim.network_name):
            raise NeuralChunkError(f"The base is a {base.network_name}, not a {self.model.name}.")
        if base.config.tok2vec_width or config.tok2vec_width:
            raise NeuralChunkError("A model on a tok2vec takes no `base`. Use `source` instead.")
        if self.keep == "all":
            return base.resize_for_vocabulary(base.vocabulary.extend_with(vocabulary))
        vocabulary = vocabulary.inherit_inputs(base.vocabulary)
        return load_pretrained_embeddings(base.resize_for_vocabulary(vocabulary, config))

    def _load_vocabulary(self, stored: schema.Json) -> Vocabulary:
        vocabulary = schema.deserialize_vocabulary(stored, self._task.vocabulary_type)
        groups = (example.reference.spans.get(self.key) for example in self._iterate_corpus())
        if self._has_data and not (vocabulary.intents or any(groups)):
            raise make_missing_gold_error(self._sample, self.key, self.name)
        return vocabulary

    def _scan_corpus(self) -> Vocabulary:
        builder = self._task.builder_type(self._config, self.key)
        has_group = False
        for example in self._iterate_corpus():
            has_group |= self.key in example.reference.spans
            check_gold(example.reference, self.key, self._task.nested)
            builder.add_example(example)
        vocabulary = builder.build_vocabulary()
        if not (vocabulary.labels or vocabulary.intents and has_group):
            raise make_missing_gold_error(self._iterate_corpus(), self.key, self.name)
        if "" in vocabulary.labels:
            raise NeuralChunkError(f"Some gold spans under '{self.key}' have no label. Add one.")
        return vocabulary

    def _iterate_corpus(self) -> Iterable[Example]:
        """A streaming `spacy train` passes 100 examples. A reader that is finite is read whole."""
        nlp, examples = self.nlp, self.get_examples()
        is_streamed = nlp and nlp.config["training"].get("max_epochs") == -1
        if not (nlp and is_streamed and isinstance(examples, islice)):
            return examples
        config = nlp.config.interpolate()
        (reader,) = resolve_dot_names(config, [config["training"]["train_corpus"]])
        if hasattr(reader, "iterate_all_forms"):  # this package's readers
            return reader.iterate_all_forms(nlp)
        return reader(nlp) if isinstance(reader, Corpus) else examples


def make_missing_gold_error(examples: Iterable[Example], key: str, name: str) -> NeuralChunkError:
    """Return the error for a corpus without gold spans. It says where the corpus has some.

    examples: The corpus.
    key: The span group that the component reads.
    name: The component's name.
    """
    docs = [example.reference for example in examples]
    groups = [group for group in list_annotation_names(docs) if group != key]
    command = f"`neuralchunk convert IN OUT.spacy --spans-key {key}`"
    if groups == [ENTITIES]:
        hint = (
            f"There are spans in doc.ents. Move them with {command}, and pass "
            f"--components.{name}.set_ents true for a pipeline that writes doc.ents."
        )
    elif groups:
        others = ["doc.ents" if group == ENTITIES else f"doc.spans['{group}']" for group in groups]
        suggested_key = next(group for group in groups if group != ENTITIES)
        hint = (
            f"There are spans in {' and '.join(others)}. Pass --components.{name}.spans_key "
            f"{suggested_key}, or move them with {command}."
        )
    elif any(doc.cats for doc in docs) and not any(key in doc.spans for doc in docs):
        hint = f"To learn only its intents, give each Doc an empty group with {command}."
    else:
        hint = (
            f"It has no labelled spans elsewhere either (the label '{UNKNOWN}' means unknown). "
            "spacy.Corpus.v1 drops span groups under gold_preproc, or when max_length splits a doc."
        )
    return NeuralChunkError(f"The training data has no gold spans in doc.spans['{key}']. {hint}")
