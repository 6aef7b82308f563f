"""What the entry points load: importing this registers every name with spaCy."""
# ruff: noqa: F401

from .evaluation import scorer
from .model import architectures, optimizer
from .pipeline import chunker, clause_finder, export, merging
from .text import token_splits
from .training import readers, transformers
from .training.distillation import mixed_reader, packed_reader
