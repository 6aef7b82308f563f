"""The base class of the chunker and the clause finder, with their serialization."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import spacy
from spacy.language import Language

from .. import compat
from ..errors import NeuralChunkError
from ..evaluation.scorer import Scorer
from ..model import checkpoint as checkpoints
from ..model import thinc_model
from ..tasks.recipe import BUNDLED
from .extensions import register_extensions
from .scoring_pipe import ScoringPipe

_DEFAULT_SCORER = {"@scorers": "spacy_neuralchunk.SpanScorer.v1"}
DEFAULT_CONFIG = {"split_sentences": True, "tuned": True, "scorer": _DEFAULT_SCORER}


class SpanPipe(ScoringPipe):
    """A trainable component that writes one span group. Its methods follow spaCy's `TrainablePipe`.

    nlp: The pipeline.
    name: The component's name in it.
    model: One of this package's architectures.
    spans_key: The span group that is written, and read in training.
    split_sentences: If false, each Doc is one sequence.
    tuned: Whether to predict with the int8 ONNX Runtime backend.
    scorer: Computes the scores of `score`.
    """

    def __init__(
        self,
        nlp: Language,
        name: str,
        model: thinc_model.SpanModel,
        spans_key: str,
        split_sentences: bool,
        tuned: bool,
        scorer: Scorer | None,
    ) -> None:
        super().__init__(nlp, name, model, spans_key, split_sentences, tuned, scorer)
        compat.install_optimizer_hook(nlp, SpanPipe)
        compat.install_meta_hook(nlp, SpanPipe, SpanPipe.adapt_meta)

    def _load_base(self, base: str) -> checkpoints.Checkpoint:
        if base == BUNDLED:
            return checkpoints.load_bundled_checkpoint(self.nested)
        return find_component(spacy.load(base), self.nested, self.spans_key, base).checkpoint

    def to_bytes(self, *, exclude: Sequence[str] = ()) -> bytes:
        """Serialize the component, without the fields in `exclude`."""
        self._require_weights()
        return super().to_bytes(exclude=exclude)

    def to_disk(self, path: str | Path, *, exclude: Sequence[str] = ()) -> None:
        """Save the component in the directory `path`, without the fields in `exclude`."""
        self._require_weights()
        super().to_disk(path, exclude=exclude)

    def from_bytes(self, bytes_data: bytes, *, exclude: Sequence[str] = ()) -> Self:
        """Load the component from `bytes_data`, without the fields in `exclude`."""
        with self._check_loading(f"The data for '{self.name}'", exclude):
            return super().from_bytes(bytes_data, exclude=exclude)

    def from_disk(self, path: str | Path, *, exclude: Sequence[str] = ()) -> Self:
        """Load the component from the directory `path`, without the fields in `exclude`."""
        with self._check_loading(f"The model file {Path(path, 'model')}", exclude):
            return super().from_disk(path, exclude=exclude)

    @contextmanager
    def _check_loading(self, source: str, exclude: Sequence[str]) -> Iterator[None]:
        try:
            yield
        except checkpoints.ModelFileError:
            raise
        except (ValueError, LookupError, TypeError) as error:
            raise checkpoints.make_damaged_model_error(source) from error
        if "model" not in exclude:
            if not self.shim.is_initialized:
                raise checkpoints.make_damaged_model_error(source)
            self._get_predictor()  # so that the first call does not trace

    def __reduce__(self) -> tuple[object, ...]:
        # The base class keeps these outside `__dict__`. A weak reference cannot be pickled.
        slots = {name: getattr(self, name) for name in ("vocab", "model", "name", "cfg", "scorer")}
        return type(self).__new__, (type(self),), {**vars(self), **slots, "_pipeline": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        for name, value in state.items():
            setattr(self, name, value)
        register_extensions(self.spans_key, nested=self.nested)


def get_span_pipes(nlp: Language) -> list[SpanPipe]:
    """Return the enabled chunkers and clause finders of `nlp`."""
    return [pipe for _, pipe in nlp.pipeline if isinstance(pipe, SpanPipe)]


def find_component(nlp: Language, nested: bool, key: str, source: object) -> SpanPipe:
    """Return the component that writes `key`, or else the only one of the right type.

    nlp: The pipeline.
    nested: Whether to look for a clause finder or for a chunker.
    key: A span group.
    source: The pipeline's name, for messages.
    """
    pipes = [pipe for pipe in get_span_pipes(nlp) if pipe.nested == nested]
    pipes = [pipe for pipe in pipes if pipe.spans_key == key] or pipes
    if not pipes:
        factory = "clause_finder" if nested else "neural_chunker"
        raise NeuralChunkError(f"{source} has no {factory}.")
    if len(pipes) > 1:
        keys = " and ".join(pipe.spans_key for pipe in pipes)
        raise NeuralChunkError(f"{source} writes {keys}, not {key}. Pick one with --spans-key.")
    return pipes[0]
