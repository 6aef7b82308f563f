"""Phrases, slots, clauses and dependency trees for spaCy."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spacy.language import Language

__version__ = "0.4.0"


def load(*, config: dict[str, Any] | None = None, **options: Any) -> "Language":
    """Return the ready English pipeline. `spacy.load("spacy_neuralchunk")` calls this.

    config: Settings that override those of the pipeline's config.
    options: `vocab`, `disable`, `enable` and `exclude`, as in `spacy.load`.
    """
    from .pipeline.loading import load_ready_pipeline  # imports spaCy and torch

    return load_ready_pipeline(config or {}, **options)
