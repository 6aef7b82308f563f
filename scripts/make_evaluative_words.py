"""Derive the lexicon of `extract_opinions` from parsed text and the bundled word embeddings.

python scripts/make_evaluative_words.py assets/labelled/*.tsv.xz

The files have the seven columns that `import_labels.py` reads. An adjective evaluates if it is
gradable and typical of reviews. A verb or noun does if its embedding is near a seed word's, and
it occurs in the construction in which it would evaluate.
"""

import json
import lzma
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import safetensors.numpy
import typer
from spacy.lang.en.stop_words import STOP_WORDS

from spacy_neuralchunk import phrases
from spacy_neuralchunk.model.checkpoint import read_bundled_bytes
from spacy_neuralchunk.model.pretrained_embeddings import EMBEDDINGS_NAME
from spacy_neuralchunk.phrases.lexicon import LEXICON_FILE, Lexicon

REVIEW_SOURCE = "reviews"  # the prefix of a source's name
EVALUATIVE_ADJECTIVE_SEEDS = ["excellent", "terrible", "reliable", "flimsy", "smooth", "defective"]
CLASSIFYING_ADJECTIVE_SEEDS = ["blue", "italian", "wooden", "previous", "main", "similar"]
OBJECT_VERB_SEEDS = ["love", "like", "hate", "enjoy", "recommend", "prefer", "adore"]
SUBJECT_VERB_SEEDS = ["work", "suck", "fail", "crash", "break", "freeze", "disappoint"]
EVALUATIVE_NOUN_SEEDS = ["problem", "disappointment", "nightmare", "delight", "bargain", "rubbish"]
GENERIC_NOUN_SEEDS = ["thing", "time", "day", "way", "idea", "reason", "part", "lot"]
PRIOR_COUNT = 20  # the weight of an embedding's estimate, in occurrences
# The thresholds of an adjective's score, which is a mean of standard scores.
CLASSIFYING_THRESHOLD, GRADED_THRESHOLD, STRONG_THRESHOLD = 0.35, 0.55, 1.7
PARTICIPLE_THRESHOLD = 0.4

# The count of each feature, by two-letter tag and word. The feature "all" counts every occurrence.
Counts = dict[tuple[str, str], Counter[str]]


def extract_features(line: str) -> Iterator[tuple[str, str, str]]:
    """Yield a two-letter tag, a word and a feature, for each feature of the sentence in `line`."""
    source, _, text, _, *columns = line.rstrip("\n").split("\t")
    words, (tags, offsets, labels) = text.lower().split(" "), (c.split(" ") for c in columns)
    if len(words) != len(tags):
        return
    features = [{"all", tag, label} for tag, label in zip(tags, labels, strict=True)]
    for i, (word, offset, label) in enumerate(zip(words, map(int, offsets), labels, strict=True)):
        if source.startswith(REVIEW_SOURCE):
            features[i].add("review")
        if label == "acomp" or tags[i] in ("JJR", "JJS"):
            features[i].add("graded")
        if label == "advmod" and offset == 1:
            features[i + 1].add("graded")
        elif label == "advmod" and offset < 0 and tags[i + offset].startswith("VB"):
            features[i].add("postverbal")
        elif label == "nsubj" and word in ("i", "we"):
            features[i + offset].add("first person")
        elif label == "dobj":
            features[i + offset].add("transitive")
        elif label == "amod" and offset == 1 and tags[i] == "JJ" and tags[i + 1] in ("NN", "NNS"):
            features[i + 1].add(f"after {word}")
        if label == "acomp":
            for j, other in enumerate(labels):
                if other == "nsubj" and j + int(offsets[j]) == i + offset:
                    features[j].add(f"is {word}")
    for word, tag, names in zip(words, tags, features, strict=True):
        if word.isalpha() and not tag.startswith("NNP"):
            yield from ((tag[:2], word, name) for name in names)


def count_features(paths: Iterable[Path]) -> Counts:
    counts: Counts = defaultdict(Counter)
    for path in paths:
        with lzma.open(path, "rt", encoding="utf-8") as file:
            for tag, word, name in (item for line in file for item in extract_features(line)):
                counts[tag, word][name] += 1
    return dict(counts)


def load_embeddings() -> dict[str, np.ndarray]:
    """Return each word's unit vector."""
    tensors = safetensors.numpy.load(read_bundled_bytes(EMBEDDINGS_NAME))
    vectors = tensors[EMBEDDINGS_NAME].astype(float)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return dict(zip(json.loads(tensors["words"].tobytes()), vectors, strict=True))


class LexiconBuilder:
    def __init__(self, counts: Counts) -> None:
        self.counts, self.embeddings = counts, load_embeddings()

    def select_words(self, tag: str, min_count: int) -> list[str]:
        """Return the words with an embedding that have `tag` at least `min_count` times."""
        words = (w for (t, w), c in self.counts.items() if t == tag and c["all"] >= min_count)
        return [word for word in words if word in self.embeddings]

    def get_fraction(self, tag: str, word: str, *features: str) -> float:
        counts = self.counts[tag, word]
        return sum(counts[name] for name in features) / counts["all"]

    def estimate_fractions(self, words: list[str], feature: str) -> np.ndarray:
        """Return the root of `feature`'s frequency, smoothed by a regression on embeddings."""
        totals = np.array([self.counts["JJ", word]["all"] for word in words])
        observed = np.sqrt([self.get_fraction("JJ", word, feature) for word in words])
        inputs = np.array([[*self.embeddings[word], 1] for word in words])
        weights = totals / (totals + PRIOR_COUNT)
        gram = (inputs.T * weights) @ inputs + np.eye(inputs.shape[1])
        predicted = inputs @ np.linalg.solve(gram, (inputs.T * weights) @ observed)
        return predicted + weights * (observed - predicted) / 2

    def compute_similarities(self, words: list[str], seeds: list[str]) -> np.ndarray:
        """Average each word's cosine similarity to the nearest of `seeds` and to all of them."""
        vectors = np.array([self.embeddings[word] for word in words])
        similarities = vectors @ np.array([self.embeddings[seed] for seed in seeds]).T
        return (similarities.max(1) + similarities.mean(1)) / 2

    def score_adjectives(self) -> dict[str, float]:
        words = self.select_words("JJ", 2)
        features = [
            self.estimate_fractions(words, "graded"),
            self.estimate_fractions(words, "review"),
            self.compute_similarities(words, EVALUATIVE_ADJECTIVE_SEEDS)
            - self.compute_similarities(words, CLASSIFYING_ADJECTIVE_SEEDS),
        ]
        scores = np.mean([(values - values.mean()) / values.std() for values in features], 0)
        return dict(zip(words, scores, strict=True))

    def find_neighbors(self, tag: str, seeds: list[str], min_similarity: float) -> list[str]:
        words = [word for word in self.select_words(tag, 3) if word not in STOP_WORDS]
        scores = self.compute_similarities(words, seeds)
        return [word for word, score in zip(words, scores, strict=True) if score >= min_similarity]

    def find_compounds(self, adjectives: set[str]) -> Iterator[str]:
        """Yield the frequent pairs of one of `adjectives` and a noun that it is never said of."""
        for (tag, noun), counts in self.counts.items():
            modifiers = Counter({k[6:]: n for k, n in counts.items() if k.startswith("after ")})
            for word, count in modifiers.items():
                is_frequent = count >= max(5, 0.15 * modifiers.total(), 0.01 * counts["all"])
                if tag == "NN" and is_frequent and word in adjectives and not counts[f"is {word}"]:
                    yield f"{word} {noun}"

    def find_manner_adverbs(self, adjectives: set[str]) -> Iterator[str]:
        """Yield the adverbs of `adjectives`, except those that rarely follow their verb."""
        for word in adjectives:
            for adverb in (word, f"{word}ly", f"{word[:-1]}ily", f"{word[:-1]}y"):
                is_attested = ("RB", adverb) in self.counts and adverb not in STOP_WORDS
                if (
                    is_attested
                    and len(adverb) > 1
                    and self.get_fraction("RB", adverb, "postverbal") >= 0.2
                ):
                    yield adverb

    def find_evaluative_nouns(self, adjective_scores: dict[str, float]) -> list[str]:
        """Return the frequent predicates that are near the seeds and near evaluative adjectives."""
        nouns = [
            word
            for word in self.select_words("NN", 5)
            if self.counts["NN", word]["attr"] >= 2 and self.get_fraction("NN", word, "attr") >= 0.1
        ]
        strong = [word for word, score in adjective_scores.items() if score >= STRONG_THRESHOLD]
        scores = sum(self.compute_similarities(nouns, s) for s in (EVALUATIVE_NOUN_SEEDS, strong))
        return [word for word, score in zip(nouns, scores, strict=True) if score >= 0.52]

    def is_participle(self, word: str) -> bool:
        return self.counts.get(("VB", word), Counter())["VBN"] > 0

    def build_lexicon(self) -> Lexicon:
        scores, get_fraction = self.score_adjectives(), self.get_fraction
        scores |= dict.fromkeys(STOP_WORDS, -np.inf)
        classifying = STOP_WORDS | {
            word
            for word in scores.keys() - STOP_WORDS
            if scores[word] + min(4 * get_fraction("JJ", word, "graded"), 0.8)
            < CLASSIFYING_THRESHOLD
        }
        strong = {word for word in scores if scores[word] >= STRONG_THRESHOLD}
        graded = {word for word in scores if scores[word] >= GRADED_THRESHOLD}
        object_verbs = [
            word
            for word in self.find_neighbors("VB", OBJECT_VERB_SEEDS, 0.35)
            if get_fraction("VB", word, "first person") >= 0.2
            and get_fraction("VB", word, "transitive") >= 0.4
        ]
        subject_verbs = [
            word
            for word in self.find_neighbors("VB", SUBJECT_VERB_SEEDS, 0.38)
            if get_fraction("VB", word, "transitive", "first person") < 0.35
            and get_fraction("VB", word, "VB", "VBP") > 0.5
        ]
        nouns = self.find_evaluative_nouns(scores)
        word_lists = [
            classifying,
            strong,
            [w for w in scores if scores[w] >= PARTICIPLE_THRESHOLD and self.is_participle(w)],
            self.find_compounds(scores.keys() - classifying - strong),
            ["well", *self.find_manner_adverbs(graded)],
            OBJECT_VERB_SEEDS + object_verbs,
            SUBJECT_VERB_SEEDS + subject_verbs,
            EVALUATIVE_NOUN_SEEDS + nouns,
            GENERIC_NOUN_SEEDS + self.find_neighbors("NN", GENERIC_NOUN_SEEDS, 0.42),
        ]
        return Lexicon(*map(frozenset, word_lists))


def main(paths: list[Path]) -> None:
    lexicon = LexiconBuilder(count_features(paths)).build_lexicon()
    word_lists = {name: sorted(words) for name, words in lexicon._asdict().items()}
    Path(phrases.__file__).with_name(LEXICON_FILE).write_text(
        json.dumps(word_lists, indent=0) + "\n"
    )
    print({name: len(words) for name, words in word_lists.items()})


if __name__ == "__main__":
    typer.run(main)
