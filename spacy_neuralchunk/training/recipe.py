"""Assembling a training config from `recipe.cfg`, a task's recipe and the user's options."""

from pathlib import Path

from spacy.util import load_config
from thinc.api import Config

from ..pipeline.base import find_component
from ..pipeline.loading import load_pipeline, resolve_model_path
from ..spans.chunks import CHUNKS_KEY, CLAUSES_KEY
from ..tasks.recipe import BUNDLED, CONVOLUTIONS, Recipe, Settings, make_settings, merge_settings
from ..tasks.registry import TASKS


def make_config(recipe: Recipe) -> Config:
    """Return the config that trains on the gold corpus of `recipe`."""
    return _name_component(_merge_recipe(recipe, recipe.word_count))


def make_student_config(recipe: Recipe, labelled: Path, word_count: int, is_parsed: bool) -> Config:
    """Return the config that trains on the gold corpus of `recipe` and on model-labelled text.

    labelled: The directory of the model-labelled DocBins.
    word_count: The number of tokens in them.
    is_parsed: Whether they have dependency trees.
    """
    word_count += recipe.word_count
    config = _merge_recipe(recipe, word_count)
    corpora = config["corpora"]
    corpora["train"] = {"labelled": str(labelled.resolve()), "gold": corpora["train"]}
    recipe.configure_student(config, word_count, is_parsed)
    return _name_component(config)


def _merge_recipe(recipe: Recipe, word_count: int) -> Config:
    options, key = recipe.options, recipe.key
    task = TASKS[options.architecture]
    name = task.factory if key == (CLAUSES_KEY if task.nested else CHUNKS_KEY) else key
    architecture = f"spacy_neuralchunk.{options.architecture}.v1"
    model = {"@architectures": architecture, "static_vectors": options.vectors is not None}
    settings: Settings = {
        "system": {"seed": options.seed},
        "paths": {"vectors": resolve_model_path(options.vectors)},
        "nlp": {"lang": options.lang, "pipeline": [name]},
        "component": {"factory": task.factory, "spans_key": key, "model": model},
        "corpora": {"train": {"spans_key": key}, "dev": {"spans_key": key}},
        "training": recipe.build_schedule(word_count),
    }
    if not task.nested and _should_set_ents(recipe):
        settings["component"]["set_ents"] = True
    if options.base:
        base = {"base": resolve_model_path(options.base), "keep": options.keep}
        settings["initialize"] = {"components": {name: base}}
    config = load_config(Path(__file__).with_name("recipe.cfg"))
    merge_settings(config, settings)
    merge_settings(config, recipe.build_settings())
    if options.transformer:
        merge_settings(config, _build_transformer_settings(options.transformer))
    return config


def _should_set_ents(recipe: Recipe) -> bool:
    """Without the option, a fine-tuned entity recognizer stays one."""
    options = recipe.options
    if options.set_ents is not None or options.keep != "all" or options.base in (None, BUNDLED):
        return bool(options.set_ents)
    base = load_pipeline(str(options.base))
    return find_component(base, False, recipe.key, options.base).set_ents


def _name_component(config: Config) -> Config:
    config["components"][config["nlp"]["pipeline"][0]] = config.pop("component")
    return config


def _build_transformer_settings(name: str) -> Settings:
    """The transformer is a layer of the component, so that the component can be sourced alone."""
    spans = {"@span_getters": "spacy-transformers.strided_spans.v1", "window": 128, "stride": 96}
    tok2vec = {
        "@architectures": "spacy-transformers.Tok2VecTransformer.v3",
        "name": resolve_model_path(name),
        "tokenizer_config": {"use_fast": True},
        "pooling": {"@layers": "reduce_mean.v1"},
        "get_spans": spans,
    }
    encoder = {**CONVOLUTIONS, "width": 192, "dilations": [1], "lstm_width": 0}
    model = {"tok2vec": tok2vec, "word_width": 192, "encoder": encoder}
    settings = make_settings(model, {}, dropout=0.15, learn_rate=0.002)
    optimizer = {"L2": 0.01, "use_averages": False, "pretrained_scale": 0.03}
    settings["training"]["optimizer"] |= optimizer
    callback = {"@callbacks": "spacy_neuralchunk.quick_fine_tuning.v1"}
    return settings | {"nlp": {"batch_size": 64}, "initialize": {"after_init": callback}}
