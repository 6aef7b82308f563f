"""The systems that are timed, and their loaders."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import spacy
from spacy.language import Language

from . import peers


@dataclass(frozen=True)
class System:
    title: str
    load: Callable[[], Language]
    # Main systems get every measurement; the others only cold throughput and latency on sentences.
    is_main: bool = False
    reads_noun_chunks: bool = False


def load_bundled_pipeline(component: str = "neural_chunker", **config: object) -> Language:
    nlp = spacy.blank("en")
    nlp.add_pipe(component, config=config)
    return nlp


def load_spacy_model(**component_selection: list[str]) -> Language:
    return spacy.load("en_core_web_sm", **component_selection)


SYSTEMS = {
    "chunker": System("`neural_chunker`", load_bundled_pipeline, is_main=True),
    "crfsuite": System("CRFsuite", partial(peers.load_pipeline, "crfsuite"), is_main=True),
    "ner": System("spaCy `ner`", partial(peers.load_pipeline, "ner"), is_main=True),
    "noun_chunks": System(
        "The ready pipeline",
        partial(spacy.load, "spacy_neuralchunk"),
        is_main=True,
        reads_noun_chunks=True,
    ),
    "sm": System(
        "`en_core_web_sm` without `ner`",
        partial(load_spacy_model, exclude=["ner"]),
        is_main=True,
        reads_noun_chunks=True,
    ),
    "crfsuite-lean": System("CRFsuite, lean", partial(peers.load_pipeline, "crfsuite-lean")),
    "spancat": System("spaCy `spancat`", partial(peers.load_pipeline, "spancat")),
    "eager": System(
        "`neural_chunker`, `tuned = false`", partial(load_bundled_pipeline, tuned=False)
    ),
    "beam4": System(
        "`neural_chunker`, `beam_width = 4`", partial(load_bundled_pipeline, beam_width=4)
    ),
    "beam8": System(
        "`neural_chunker`, `beam_width = 8`", partial(load_bundled_pipeline, beam_width=8)
    ),
    "clauses": System("`clause_finder`", partial(load_bundled_pipeline, "clause_finder")),
    "parser": System(
        "`en_core_web_sm` parser alone", partial(load_spacy_model, enable=["tok2vec", "parser"])
    ),
}
