"""Replay: retaining a base model's labels while it trains on a corpus with other labels."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, cast

from spacy.language import Language
from spacy.tokens import Doc, Token
from spacy.training import Example

from ..corpus.docs import copy_annotation, list_gold_spans, set_gold_spans
from ..corpus.reading import Corpus, read_corpus
from ..corpus.splitting import compute_text_key
from ..corpus.validation import count_intents, count_labels
from ..errors import NeuralChunkError
from ..evaluation.comparison import compare_examples
from ..evaluation.intents import IntentMetrics
from ..evaluation.metrics import count_spans
from ..model.checkpoint import load_bundled_checkpoint
from ..networks.slot_filler import SlotFiller
from ..pipeline.base import find_component
from ..pipeline.chunker import NeuralChunker
from ..pipeline.loading import load_pipeline_or_bundled
from ..spans.alignment import convert_to_chunks, get_intent
from ..spans.chunks import NOUN_PHRASE, SYNTHETIC_KEY, UNKNOWN, Chunk, get_unknown_key
from .augmentation.variation import make_example
from .output import DEV, TRAIN

_MIN_NEW_FRACTION = 0.1  # a small new corpus is repeated until it is so large beside the old one
_SYNTHETIC_DOC_COUNT, _SYNTHETIC_DEV_COUNT, _SYNTHETIC_LENGTH_RANGE = 5000, 250, (2, 9)
_MIN_INHERITED_FRACTION = 0.95
_ANALYSIS_COUNT = 12


class ReplayDataset(NamedTuple):
    """The new corpus together with data for the base's labels."""

    train: list[Doc]
    dev: list[Doc]
    old_dev: list[Doc]  # for measuring what is retained
    is_synthetic: bool  # whether the base's corpus was not found


class BaseModel:
    """The pipeline that is fine-tuned, as a teacher of its own labels.

    name: Its directory or package, or "shipped".
    corpus: The new training corpus.
    """

    def __init__(self, name: str, corpus: Corpus) -> None:
        self.nlp = load_pipeline_or_bundled(name, nested=corpus.nested)
        self.pipe, self.key = find_component(self.nlp, corpus.nested, corpus.key, name), corpus.key
        self.labels, self.intents = set(self.pipe.labels), set(self.pipe.intents)

    def build_replay(self, train: list[Doc], dev: list[Doc], seed: int) -> ReplayDataset | None:
        """Combine the new `train` and `dev` Docs with the base's corpus, or else with synthetic
        text from `seed`. Returns None if the new corpus has all that the base knows."""
        labels = {span.label_ for doc in train for span in doc.spans[self.key]}
        if not self._needs_replay(train, labels):
            return None
        original = self._read_original_corpus()
        old_splits = original or self._generate_corpus(random.Random(seed))
        # The new corpus may leave unannotated the labels of which it has no example.
        self._add_predicted_spans(train, self.labels - labels, as_unknown=bool(original))
        self._add_predicted_spans(dev, self.labels - labels, as_unknown=True)
        new_texts = set(map(compute_text_key, [*train, *dev]))
        old_train, old_dev = (
            [d for d in docs if compute_text_key(d) not in new_texts] for docs in old_splits
        )
        self._mark_new_values_unknown(old_train + old_dev, train)
        repeat_count = max(round(_MIN_NEW_FRACTION * len(old_train) / len(train)), 1)
        dev = dev + old_dev if original else dev
        return ReplayDataset(train * repeat_count + old_train, dev, old_dev, not original)

    def _needs_replay(self, train: list[Doc], labels: set[str]) -> bool:
        intents = set(filter(None, map(get_intent, train))) if self.intents else set()
        # A corpus of phrases annotates them all, and lacks only rare labels.
        is_phrases = NOUN_PHRASE in labels and labels <= self.labels
        return not is_phrases and (labels, intents) != (self.labels, self.intents)

    def _mark_new_values_unknown(self, old_docs: list[Doc], train: list[Doc]) -> None:
        """`old_docs` may contain unannotated values of the labels that are new in `train`."""
        gold = (span for doc in train for span in doc.spans[self.key])
        new_words = {t.lower_ for span in gold if span.label_ not in self.labels for t in span}
        new_words -= {token.lower_ for doc in train for token in self._find_outside_tokens(doc)}
        for doc in old_docs:
            tokens = (t for t in self._find_outside_tokens(doc) if t.lower_ in new_words)
            self._add_gold_spans(doc, [Chunk(token.i, token.i + 1, UNKNOWN) for token in tokens])

    def _read_original_corpus(self) -> list[list[Doc]] | None:
        """Look beside the base's directory, where `train` writes it, and then in its config."""
        if self.nlp.path is None:
            return None
        siblings = [Path(self.nlp.path).resolve().with_name(name) for name in (TRAIN, DEV)]
        key = self.pipe.spans_key
        for paths in (siblings, map(self.nlp.config["paths"].get, ("train", "dev"))):
            with suppress(OSError, NeuralChunkError):
                train, dev = (read_corpus(str(path), self.nlp, spans_key=key) for path in paths)
                intents = set(count_intents(train)) if self.intents else set()
                if (set(count_labels(train)), intents) == (self.labels, self.intents):
                    return [self._rename_groups(train.docs), self._rename_groups(dev.docs)]
        return None

    def _rename_groups(self, docs: list[Doc]) -> list[Doc]:
        old_key = self.pipe.spans_key
        docs = [doc for doc in docs if old_key in doc.spans]
        for doc in docs if old_key != self.key else ():
            copy_annotation(doc, old_key, self.key)
            for name in (old_key, get_unknown_key(old_key)):
                doc.spans.pop(name, None)
        return docs

    def _generate_corpus(self, rng: random.Random) -> list[list[Doc]]:
        """Label random sequences of the base corpus's words with the base. Returns two splits."""
        counts = Counter(self.pipe.checkpoint.vocabulary.words.clear_counts or ["a"])
        bundled = Counter(load_bundled_checkpoint(False).vocabulary.words.counts)
        if (bundled & counts).total() > _MIN_INHERITED_FRACTION * bundled.total():
            counts = counts - bundled or counts  # the base began with a release's bundled encoder
        lengths = [rng.randint(*_SYNTHETIC_LENGTH_RANGE) for _ in range(_SYNTHETIC_DOC_COUNT)]
        words = iter(rng.choices(list(counts), [n**0.75 for n in counts.values()], k=sum(lengths)))
        docs = [Doc(self.nlp.vocab, [next(words) for _ in range(length)]) for length in lengths]
        for doc, predicted in zip(docs, _predict_docs(self.nlp, docs), strict=True):
            chunks = convert_to_chunks(predicted, predicted.spans[self.pipe.spans_key])
            set_gold_spans(doc, self.key, chunks)
            doc.spans[SYNTHETIC_KEY] = []
            doc.cats = {intent: 1.0} if (intent := get_intent(predicted)) else {}
        train, dev = docs[_SYNTHETIC_DEV_COUNT:], docs[:_SYNTHETIC_DEV_COUNT]
        # The best analysis of such text is mostly O, which would cost recall. So one is sampled.
        if self.pipe.checkpoint.task.has_beam_search:
            unseen_pairs = self._list_unseen_pairs()
            for doc in train:
                analyses = cast(NeuralChunker, self.pipe).n_best(doc, _ANALYSIS_COUNT)
                (sample,) = rng.choices(analyses, [analysis.probability for analysis in analyses])
                chunks = [
                    c._replace(label=UNKNOWN) if (get_intent(doc), c.label) in unseen_pairs else c
                    for c in convert_to_chunks(doc, sample.spans)
                ]
                set_gold_spans(doc, self.key, chunks)
        return [train, dev]

    def _list_unseen_pairs(self) -> set[tuple[str, str]]:
        """Return the pairs of an intent and a label that never occurred in the base's corpus.

        A single synthetic example of such a pair would lift the network's penalty on it.
        """
        network, intents, labels = self.pipe.checkpoint.network, self.pipe.intents, self.pipe.labels
        if not (isinstance(network, SlotFiller) and network.intents):
            return set()
        return {
            (intents[i], labels[j - 1]) for i, j in (network.intents.seen == 0).nonzero().tolist()
        }

    def _add_predicted_spans(self, docs: list[Doc], labels: set[str], *, as_unknown: bool) -> None:
        for doc, predicted in zip(docs, _predict_docs(self.nlp, docs), strict=True):
            outside = {token.i for token in self._find_outside_tokens(doc)}
            chunks = [
                Chunk(span.start, span.end, UNKNOWN if as_unknown else span.label_)
                for span in predicted.spans[self.pipe.spans_key]
                if span.label_ in labels and outside.issuperset(range(span.start, span.end))
            ]
            self._add_gold_spans(doc, chunks)

    def _add_gold_spans(self, doc: Doc, chunks: list[Chunk]) -> None:
        if chunks:
            spans = list_gold_spans(doc, self.key)
            values = {Chunk(span.start, span.end, span.label_): span.kb_id_ for span in spans}
            set_gold_spans(doc, self.key, [*values, *chunks], values)

    def _find_outside_tokens(self, doc: Doc) -> list[Token]:
        covered = {i for s in list_gold_spans(doc, self.key) for i in range(s.start, s.end)}
        return [token for token in doc if token.i not in covered]

    def describe_retention(self, replay: ReplayDataset, trained: Language) -> str:
        """Compare the base with the `trained` pipeline on the old dev set of `replay`."""
        results = []
        for nlp, key in ((self.nlp, self.pipe.spans_key), (trained, self.key)):
            docs = list(_predict_docs(nlp, replay.old_dev))
            for doc in docs:
                doc.spans[self.key] = [s for s in doc.spans[key] if s.label_ in self.labels]
            results.append(compare_examples(map(Example, docs, replay.old_dev), self.key))
        scores = {"labels' F1": [count_spans(r).f1 for r in results]} if self.labels else {}
        if self.intents and replay.old_dev:
            scores["intents' accuracy"] = [IntentMetrics(result).accuracy for result in results]
        pairs = scores.items()
        changes = (f"old {k} went from {100 * a:.2f} to {100 * b:.2f}" for k, (a, b) in pairs)
        origin = "the base's dev set"
        if replay.is_synthetic:
            origin = "synthetic text that the base labelled, since its own corpus was not found"
        return f"The {', and the '.join(changes)}, on {origin}."


def _predict_docs(nlp: Language, gold_docs: Iterable[Doc]) -> Iterator[Doc]:
    return nlp.pipe(make_example(doc).predicted for doc in gold_docs)
