"""Saving a trained pipeline without the corpus's strings or the machine's absolute paths."""

import copy
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath

from spacy.language import Language
from spacy.strings import StringStore
from spacy.util import registry
from thinc.api import Config, Model

CALLBACK = "spacy_neuralchunk.remove_training_data.v1"
_FACTORIES = {"neural_chunker", "clause_finder"}
# These factories resolve no string hash after loading, other than those of their labels.
_LABEL_ONLY_FACTORIES = {*_FACTORIES, "tok2vec", "transformer"}
_LOAD_TIME_SECTIONS = ("nlp", "components")


def export_pipeline(nlp: Language, directory: str | Path) -> None:
    """Save `nlp` to `directory` as `nlp.to_disk` does, in a form that can be shared."""
    _shorten_transformer_names(nlp)
    nlp.to_disk(directory, exclude=["vocab", "config.cfg"])
    nlp.vocab.to_disk(Path(directory, "vocab"), exclude=["strings"])
    StringStore(_select_strings(nlp)).to_disk(Path(directory, "vocab", "strings.json"))
    _remove_absolute_paths(nlp.config).to_disk(Path(directory, "config.cfg"), interpolate=False)


@registry.callbacks(CALLBACK)
def make_export_callback() -> Callable[[Language], Language]:
    """For `[training.before_to_disk]`: makes `spacy train` save through `export_pipeline`."""
    return _wrap_for_export


def enable_export_callback(nlp: Language) -> None:
    """Set `[training.before_to_disk]` in the config of `nlp`, unless it has a value."""
    training = nlp.config["training"]
    training["before_to_disk"] = training.get("before_to_disk") or {"@callbacks": CALLBACK}


def _wrap_for_export(nlp: Language) -> Language:
    if _FACTORIES.isdisjoint(nlp.pipe_factories.values()):
        return nlp
    wrapper = copy.copy(nlp)
    vars(wrapper)["to_disk"] = partial(export_pipeline, nlp)
    return wrapper


def _select_strings(nlp: Language) -> list[str]:
    """Keep labels and vector keys. Another package's component may also depend on any string that
    is not a token's, so with one in the pipeline only the lexemes' strings are removed."""
    vocab = nlp.vocab
    required = {label for labels in nlp.pipe_labels.values() for label in labels}
    required.update(vocab.strings[key] for key in vocab.vectors.key2row if key in vocab.strings)
    if not _LABEL_ONLY_FACTORIES.issuperset(nlp.pipe_factories.values()):
        attributes = ("orth_", "lower_", "norm_", "prefix_", "suffix_", "shape_")
        token_strings = {getattr(lexeme, name) for lexeme in vocab for name in attributes}
        required |= set(vocab.strings) - token_strings
    return sorted(required)


def _shorten_transformer_names(nlp: Language) -> None:
    """A Hugging Face model records the directory that it was loaded from in two attributes."""
    models = [getattr(component, "model", None) for _, component in nlp.components]
    for node in (node for model in models if isinstance(model, Model) for node in model.walk()):
        if transformer := getattr(node, "transformer", None):
            node.attrs["name"] = _shorten_path(node.attrs["name"])
            transformer.config.name_or_path = _shorten_path(transformer.config.name_or_path)


def _remove_absolute_paths(config: Config) -> Config:
    """Set absolute `[paths]` to null, and cut other absolute paths to their last part. A setting
    that is read when the pipeline loads keeps its value."""
    config = config.copy()
    load_time_settings = str([config[name] for name in _LOAD_TIME_SECTIONS])
    for name, value in config["paths"].items():
        if _is_absolute(value) and f"${{paths.{name}}}" not in load_time_settings:
            config["paths"][name] = None
    for name in config.keys() - {"paths"}:
        _shorten_paths(config[name], is_load_time=name in _LOAD_TIME_SECTIONS)
    return config


def _shorten_paths(section: dict[str, object], *, is_load_time: bool) -> None:
    # A transformer is saved whole, so its `name` is read only at initialization.
    is_transformer = str(section.get("@architectures")).startswith("spacy-transformers.")
    for name, value in section.items():
        if isinstance(value, dict):
            _shorten_paths(value, is_load_time=is_load_time)
        elif is_transformer or not is_load_time:
            section[name] = _shorten_path(value)


def _shorten_path(value: object) -> object:
    return PureWindowsPath(str(value)).name if _is_absolute(value) else value  # either separator


def _is_absolute(value: object) -> bool:
    return isinstance(value, str | Path) and any(
        path_type(value).is_absolute() for path_type in (PurePosixPath, PureWindowsPath)
    )
