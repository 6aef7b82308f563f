"""Splitting a corpus into a training set and a dev set."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Sequence
from math import inf

from spacy.tokens import Doc

from ..errors import NeuralChunkError
from ..spans.alignment import get_intent
from ..text.normalization import unescape_treebank_word

Split = tuple[list[Doc], list[Doc]]  # the training set and the dev set


def compute_text_key(doc: Doc) -> str:
    """Return a key that ignores case, spacing and Penn Treebank escapes, to detect duplicates.

    doc: The text.
    """
    text = "".join(unescape_treebank_word(token.text) for token in doc if not token.is_space)
    return unicodedata.normalize("NFC", text).lower()


def split_train_dev(
    docs: Sequence[Doc], fraction: float = 0.1, seed: int = 0, max_size: float = inf
) -> Split:
    """Split by a hash of the text, so that duplicates stay together and order does not matter.

    docs: At least two distinct texts.
    fraction: The fraction of distinct texts that go to the dev set.
    seed: Selects the split.
    max_size: The maximum number of distinct texts in the dev set.
    """
    hashes = [_hash_text(doc, seed) for doc in docs]
    distinct = sorted(set(hashes))
    if len(distinct) < 2:
        hint = "Separate the sentences with empty lines, or pass a dev set with --dev."
        raise NeuralChunkError(f"A dev set cannot be split off a single text. {hint}")
    threshold = distinct[
        min(max(round(min(fraction * len(distinct), max_size)), 1), len(distinct) - 1)
    ]
    train = [doc for doc, digest in zip(docs, hashes, strict=True) if digest >= threshold]
    dev = [doc for doc, digest in zip(docs, hashes, strict=True) if digest < threshold]
    return train, dev


def assign_folds(docs: Sequence[Doc], key: str, fold_count: int, seed: int) -> list[int]:
    """Return the index of each Doc's fold. Duplicates share a fold.

    The folds are stratified by each text's rarest label or intent.

    docs: At least `fold_count` distinct texts.
    key: The span group.
    fold_count: The number of folds.
    seed: Selects the folds.
    """
    hashes, labels = [_hash_text(d, seed) for d in docs], [_collect_labels(d, key) for d in docs]
    counts = Counter(label for doc_labels in labels for label in doc_labels)
    rarest = (min(((counts[name], name) for name in names), default=()) for names in labels)
    ordered = dict.fromkeys(digest for _, digest in sorted(zip(rarest, hashes, strict=True)))
    if len(ordered) < fold_count:
        problem = f"{fold_count} folds need as many distinct texts, but there are {len(ordered)}."
        raise NeuralChunkError(f"{problem} Lower --folds, or annotate more texts.")
    folds = {digest: index % fold_count for index, digest in enumerate(ordered)}
    return [folds[digest] for digest in hashes]


def _hash_text(doc: Doc, seed: int) -> bytes:
    return hashlib.sha256(f"{seed} {compute_text_key(doc)}".encode()).digest()


def _collect_labels(doc: Doc, key: str) -> set[tuple[str, str]]:
    """Return the span labels and the intent, each with its type, since their names may be equal."""
    labels = {("span", span.label_) for span in doc.spans[key]}
    return labels | {("intent", intent)} if (intent := get_intent(doc)) else labels


def move_unseen_labels_to_train(train: list[Doc], dev: list[Doc], key: str) -> Split:
    """Move dev texts to the training set until it has every label and intent.

    train: The training set.
    dev: The dev set. It is returned whole if every text would be moved.
    key: The span group.
    """
    seen_labels, moved_keys = set().union(*(_collect_labels(doc, key) for doc in train)), set()
    for doc in dev:
        if not (labels := _collect_labels(doc, key)) <= seen_labels:
            seen_labels |= labels
            moved_keys.add(compute_text_key(doc))
    remaining = [doc for doc in dev if compute_text_key(doc) not in moved_keys]
    return train + [doc for doc in dev if compute_text_key(doc) in moved_keys], remaining or dev
