"""`Mixed.v1`: model-labelled and gold sentences, as Examples that any component can train on."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, compress, count
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Span
from spacy.training import Example
from spacy.util import minibatch, registry

from ...corpus.docs import load_docs
from ...errors import NeuralChunkError
from ..augmentation.base import sample_bernoulli
from ..augmentation.variation import DocAugmenter, make_example
from ..readers import LabelledReader, list_labelled_files

_FILES_PER_POOL = 20  # enough to mix the genres, and few enough to fit in memory
_MAX_VOCABULARY_FILES = 100


@dataclass
class MixedReader(LabelledReader):
    """Streams the labelled files, and inserts gold texts at random.

    gold_share: The fraction of the texts that are gold.
    agreed_share: The fraction to keep of the sentences that the student already labels correctly.
    """

    gold_share: float = 0.12
    agreed_share: float = 0.3

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= (share := self.agreed_share) <= 1:
            raise NeuralChunkError(f"agreed_share is {share}: expected 0 <= value <= 1.")
        self._augmenter = DocAugmenter(self.gold)

    def __call__(self, nlp: Language) -> Iterator[Example]:
        """Yield one epoch of the labelled sentences, augmented.

        nlp: The student pipeline.
        """
        gold = chain.from_iterable(self.gold(nlp) for _ in count())
        for index, paths in enumerate(minibatch(self._shuffle_files(), _FILES_PER_POOL)):
            docs = [doc for path in paths for doc in load_docs(path, nlp.vocab)]
            random.shuffle(docs)
            augmented = map(self._augmenter.augment, docs)
            examples: Iterable[Example] = (make_example(doc) for doc, _ in augmented)
            if index and self.agreed_share < 1:  # During the first pool, nlp may be uninitialized.
                examples = self._subsample_agreed(nlp, list(examples))
            for example in examples:
                while sample_bernoulli(self.gold_share):
                    yield next(gold)
                yield example

    def iterate_all_forms(self, nlp: Language) -> Iterator[Example]:
        """Yield all gold texts, and enough labelled ones to estimate word frequencies.

        nlp: The pipeline that is initialized.
        """
        yield from self.gold.iterate_all_forms(nlp)
        for path in self._shuffle_files()[:_MAX_VOCABULARY_FILES]:
            for doc in load_docs(path, nlp.vocab):
                doc = self._augmenter.rewrite_tokens(doc, sample_bernoulli(self.gold.typed))
                yield Example(doc, doc)

    def _subsample_agreed(self, nlp: Language, examples: list[Example]) -> list[Example]:
        """Keep all that the student gets wrong. A prediction costs far less than an update."""
        is_kept = [sample_bernoulli(self.agreed_share) for _ in examples]
        indices = [i for i in range(len(examples)) if not is_kept[i]]
        for i, doc in zip(indices, nlp.pipe(examples[i].predicted for i in indices), strict=True):
            expected = examples[i].reference.spans
            keys = doc.spans.keys() & expected.keys()
            is_kept[i] = any(_get_triples(doc.spans[k]) != _get_triples(expected[k]) for k in keys)
            doc.spans.clear()
        return list(compress(examples, is_kept))

    def _shuffle_files(self) -> list[Path]:
        paths = list_labelled_files(self.labelled)
        return random.sample(paths, len(paths))


make_mixed_reader = registry.readers("spacy_neuralchunk.Mixed.v1")(MixedReader)


def _get_triples(spans: Iterable[Span]) -> set[tuple[int, int, int]]:
    return {(span.start, span.end, span.label) for span in spans}
