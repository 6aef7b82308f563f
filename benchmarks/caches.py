"""The caches that outlive a pipeline, which a measurement on unseen text must clear."""

from spacy_neuralchunk.phrases.term_candidates import _analyze_phrase, _compute_key
from spacy_neuralchunk.text.token_flags import get_token_classifier


def clear_process_cache() -> None:
    for cached in (get_token_classifier, _analyze_phrase, _compute_key):
        cached.cache_clear()
