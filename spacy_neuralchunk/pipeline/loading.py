"""Creating or loading the ready pipeline, and the pipeline of a command."""

from pathlib import Path
from typing import Any

import spacy
from spacy.language import Language
from spacy.util import dict_to_dot, get_lang_class, load_config_from_str, load_model_from_config

from .. import __version__
from ..errors import NeuralChunkError
from ..inference.devices import get_current_device
from ..tasks.recipe import BUNDLED
from ..text.languages import get_language_rules
from ..text.tokenization import add_combining_accent_rules, extend_tokenizer
from .base import get_span_pipes
from .chunker import NeuralChunker

_CHUNKER = "neural_chunker"
_READY_META = {
    "name": "neuralchunk",
    "version": __version__,
    "description": "English chunks, sentences, tags, morphology, lemmas and dependency trees",
    "license": "MIT",
}


def load_ready_pipeline(overrides: dict[str, Any], **options: Any) -> Language:
    """Build the English pipeline of `spacy.load("spacy_neuralchunk")`.

    overrides: Settings that replace those of its config, as nested dicts or with dotted keys.
    options: `vocab`, `disable`, `enable` and `exclude`, as in `spacy.load`.
    """
    defaults = Language.get_factory_meta(_CHUNKER).default_config or {}
    components = {_CHUNKER: {"factory": _CHUNKER, **defaults, "noun_chunks": True}}
    sections = {"nlp": {"lang": "en", "pipeline": [_CHUNKER]}, "components": components}
    text = get_lang_class("en").default_config.merge(sections).to_str(interpolate=False)
    config = load_config_from_str(text, dict_to_dot(overrides, for_overrides=True))
    nlp = load_model_from_config(config, meta=dict(_READY_META), auto_fill=True, **options)
    add_language_tokenizer_rules(nlp)
    for pipe in get_span_pipes(nlp):
        if isinstance(pipe, NeuralChunker) and pipe.shim.uses_bundled:
            pipe.shim.get_predictor(tuned=pipe.tuned)  # so that the first call does not trace
    return nlp


def add_language_tokenizer_rules(nlp: Language) -> None:
    """Make the tokenizer of `nlp` that of the `chunk` command."""
    rules = get_language_rules(nlp.lang)
    extend_tokenizer(nlp, rules.suffixes, rules.infixes)


def create_blank_pipeline(lang: str) -> Language:
    """Create a pipeline without components for the spaCy language code `lang`."""
    try:
        nlp = spacy.blank(lang)
    except ImportError as error:
        raise NeuralChunkError(f"--lang {lang}: {error}") from None
    add_combining_accent_rules(nlp)
    return nlp


def load_pipeline(model: str) -> Language:
    """Load a pipeline. `model` is its directory or the name of an installed package."""
    try:
        nlp = spacy.load(model)
    except NeuralChunkError:
        raise
    except (OSError, ValueError) as error:
        raise NeuralChunkError(
            f"Cannot load a pipeline from '{model}'. Expected a directory, such as "
            f"OUT_DIR/model-best, or the name of an installed package. spaCy's error: {error}"
        ) from None
    add_combining_accent_rules(nlp)
    return nlp


def load_pipeline_or_bundled(model: str, *, nested: bool) -> Language:
    """Load a pipeline, or build one that has a bundled model.

    model: A directory, a package name, or `BUNDLED`.
    nested: Whether the bundled model is the clause finder instead of the chunker.
    """
    if model != BUNDLED:
        return load_pipeline(model)
    nlp = create_blank_pipeline("en")
    add_bundled_component(nlp, nested=nested)
    return nlp


def resolve_model_path(name: str | None) -> str | None:
    """Return `name` as an absolute path if that path exists, and otherwise unchanged."""
    return str(Path(name).resolve()) if name and Path(name).exists() else name


def add_bundled_component(nlp: Language, *, nested: bool) -> None:
    """Add the bundled chunker to `nlp`, or the bundled clause finder if `nested` is true."""
    if not get_language_rules(nlp.lang).has_weights:
        raise NeuralChunkError(f"The bundled models are for English, not '{nlp.lang}'.")
    nlp.add_pipe("clause_finder" if nested else "neural_chunker")


def use_gpu(gpu_id: int) -> None:
    """Select the GPU `gpu_id` for spaCy and torch. A negative value has no effect."""
    if gpu_id >= 0:
        try:
            spacy.require_gpu(gpu_id)
            get_current_device()  # raises if torch cannot use the GPU
        except (ValueError, RuntimeError) as error:
            raise NeuralChunkError(f"--gpu-id {gpu_id}: no GPU can be used. {error}") from None
