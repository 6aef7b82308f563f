"""Baselines for intents and slots: `textcat` with `ner`, and CRFsuite.

Completed runs are cached under training/benchmark/assistant.
"""

from pathlib import Path

import spacy
from spacy.language import Language
from spacy.pipeline.textcat import DEFAULT_SINGLE_TEXTCAT_MODEL

from spacy_neuralchunk.corpus.splitting import split_train_dev

from . import corpora, crf, pages, spacy_training

RUNS = pages.RUNS / "assistant"
ENSEMBLE = "textcat-ensemble"  # the default of `add_pipe`; `init config` uses a bag of words
_MAX_STEPS = {"ner": 6000, "textcat": 20_000, ENSEMBLE: 6000}


def load_or_train_baseline(data: Path, corpus: str, baseline: str) -> Language:
    """Return `baseline` trained on `corpus`. CRFsuite needs no dev set, and uses all of it."""
    directory = RUNS / corpus / baseline
    if not (directory / "training.json").exists():
        docs = corpora.load_corpus(data, corpus)[0]
        if baseline in crf.FEATURE_SETS:
            crf.train_model(baseline, docs, directory)
        else:
            config = spacy_training.make_baseline_config(baseline.partition("-")[0])
            config["training"]["max_steps"] = _MAX_STEPS[baseline]
            if baseline == ENSEMBLE:
                config["components"]["textcat"]["model"] = DEFAULT_SINGLE_TEXTCAT_MODEL
            spacy_training.train_pipeline(config, *split_train_dev(docs), directory)
    if baseline in crf.FEATURE_SETS:
        return crf.load_pipeline(baseline, directory)
    return spacy.load(directory / "model-best")
