"""Data augmentation: one sequence of transformations, for Docs and for packed corpora."""
