"""The gold corpus reader, the base class of the readers that extend it, and the batcher."""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.training.batchers import minibatch_by_words
from spacy.util import logger, registry

from ..corpus.reading import read_corpus
from ..errors import CorpusError, NeuralChunkError
from ..text.lexicon import Lexicon
from .augmentation import variation
from .augmentation.base import AugmentationRates
from .augmentation.slots import SlotRewriter

BATCHES_PER_POOL = 60  # A pool is the set of texts that are sorted by length together.


@dataclass
class ExampleReader(AugmentationRates):
    """`Corpus.v1`: reads a corpus once, and shuffles and augments it again on each call.

    It also takes each field of `AugmentationRates`.

    path: The corpus.
    spans_key, column, encoding, labels, overlaps, skip_bad: As for `read_corpus`.
    given: The gold tags and span groups to pass to the model as input.
    limit: The maximum number of Docs to read, or 0 for all.
    shuffle: Whether each call has a new order.
    values: A `values.json` file, whose listed values and regex matches are swapped in.
    """

    path: Path | None
    spans_key: str | None = None
    column: str | None = None
    encoding: str = "utf-8"
    given: list[str] | None = None
    limit: int = 0
    shuffle: bool = False
    labels: list[str] | str | None = None
    overlaps: str | None = None
    skip_bad: bool = False
    values: Path | None = None

    def __post_init__(self) -> None:
        if self.path is None:
            raise NeuralChunkError(
                "The reader's path is null: expected a corpus. Set --paths.train and --paths.dev."
            )
        self._path = self.path
        self._docs: list[Doc] = []
        # The Examples of unchanged Docs, by Doc and `is_typed`.
        self._cache: dict[tuple[Doc, bool], Example] = {}

    def __call__(self, nlp: Language) -> Iterator[Example]:
        """Yield one epoch of augmented Examples.

        nlp: The pipeline that is trained.
        """
        docs = self.read_docs(nlp).copy()
        if self.shuffle:
            random.shuffle(docs)
        for doc in docs:
            augmented, is_typed = self._augmenter.augment(doc)
            if augmented is not doc:
                yield self._make_example(nlp, augmented, is_typed)
                continue
            if (doc, is_typed) not in self._cache:
                self._cache[doc, is_typed] = self._make_example(nlp, doc, is_typed)
            yield self._cache[doc, is_typed]

    def iterate_all_forms(self, nlp: Language) -> Iterator[Example]:
        """Yield each text unaugmented, and again retokenized if that changes its token count.

        nlp: The pipeline that is initialized.
        """
        for doc in self.read_docs(nlp):
            yield self._make_example(nlp, doc, False)
            if self.typed and len(typed := self._make_example(nlp, doc, True)) != len(doc):
                yield typed

    def iterate_lower_case_forms(self, nlp: Language) -> Iterator[Example]:
        """Yield, in lower case, the texts whose token count it changes, as it does for `Corp.`

        nlp: The pipeline whose tokenizer splits them.
        """
        for doc in self.read_docs(nlp) if self.typed and self.lower_case else ():
            lower = variation.make_retokenized_example(nlp, variation.convert_to_lower_case(doc))
            if len(lower) != len(variation.make_retokenized_example(nlp, doc)):
                yield lower

    def _make_example(self, nlp: Language, doc: Doc, is_typed: bool) -> Example:
        if is_typed and not self.given:  # Given tags are aligned with the corpus's tokens.
            return variation.make_retokenized_example(nlp, doc)
        return variation.make_example(doc, self.given or ())

    def read_docs(self, nlp: Language) -> list[Doc]:
        """Return the unaugmented Docs, which are read once.

        nlp: The pipeline whose vocab they have.
        """
        if self._docs and self._docs[0].vocab is nlp.vocab:
            return self._docs
        names = ("spans_key", "column", "encoding", "labels", "overlaps", "skip_bad")
        corpus = read_corpus(self._path, nlp, **{name: getattr(self, name) for name in names})
        for note in corpus.notes:
            logger.warning(note)
        docs = corpus.docs[: self.limit or None]
        lexicon = Lexicon.from_disk(self.values)
        word_counts = Counter(token.text for doc in docs for token in doc) if self.typos else {}
        slot_rewriter = None
        has_slot_settings = (
            self.swap_values or self.commas or self.bare_values or lexicon.matched_labels
        )
        if has_slot_settings and not (corpus.nested or self.given):
            slot_rewriter = SlotRewriter(nlp, docs, corpus.key, lexicon)
        self._augmenter = variation.GoldAugmenter(self, word_counts, slot_rewriter)
        self._docs, self._cache = docs, {}
        return docs


make_reader = registry.readers("spacy_neuralchunk.Corpus.v1")(ExampleReader)


if TYPE_CHECKING:
    _GoldReader = ExampleReader
else:  # Older versions of confection would validate the dataclass, and reject its private fields.
    _GoldReader = object


@dataclass
class LabelledReader:
    """The settings of a reader that mixes model-labelled sentences with a gold corpus.

    gold: The gold corpus's reader. Its augmentation rates apply to both sources.
    labelled: The directory of model-labelled `.spacy` files.
    gold_share: The fraction of the output that is gold.
    """

    gold: _GoldReader
    labelled: Path
    gold_share: float

    def __post_init__(self) -> None:
        if not 0 <= self.gold_share < 1:
            raise NeuralChunkError(f"gold_share is {self.gold_share}: expected 0 <= value < 1.")


def list_labelled_files(directory: Path) -> list[Path]:
    """Return the sorted `.spacy` files in a directory, or raise CorpusError if there are none.

    directory: A directory of model-labelled sentences.
    """
    if not (paths := sorted(Path(directory).glob("*.spacy"))):
        raise CorpusError(directory, "expected labelled .spacy files in it, but found none.")
    return paths


@registry.batchers("spacy_neuralchunk.BatchByLength.v1")
def make_batcher(
    size: int = 600, get_length: Callable[[Example], int] | None = None
) -> Callable[[Iterable[Example]], Iterator[list[Example]]]:
    """Make a batcher that groups texts of similar length, to reduce padding, and shuffles batches.

    size: The maximum number of words in a batch. A longer text is a batch by itself.
    get_length: The sort key. By default it is the token count.
    """

    def iterate_batches(examples: Iterable[Example]) -> Iterator[list[Example]]:
        for pool in minibatch_by_words(examples, size * BATCHES_PER_POOL):
            ordered = sorted(pool, key=get_length or len)
            batches = list(minibatch_by_words(ordered, size, tolerance=0.0))
            random.shuffle(batches)
            yield from batches

    return iterate_batches
