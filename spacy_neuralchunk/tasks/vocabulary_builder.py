"""Collecting a vocabulary in one pass over a corpus."""

from collections import Counter
from collections.abc import Callable, Iterable

from spacy.attrs import DEP, HEAD, MORPH, ORTH
from spacy.tokens import Doc
from spacy.training import Example

from ..dependency_rules.parses import count_lemmas, is_parsed
from ..inference.vocabulary import (
    SyntaxVocabulary,
    Vocabulary,
    WordVocabulary,
    merge_names,
    select_symbols,
)
from ..networks.base import NetworkConfig
from ..spans.alignment import Gold, read_gold
from ..text import normalization
from ..text.hashing import hash_word
from ..text.lemmatization import hash_private_rules, learn_lemma_rules

_MAX_WORD_COUNT, _MAX_MORPHS = 40_000, 1000
_LARGE_CORPUS_SPAN_COUNT, _SPANS_PER_OUTLIER = 1_000_000, 20_000
_NOISE_FRACTION = 0.002  # capitals or punctuation in fewer of the tokens are treated as noise


class _TextIndex:
    """Tracks which strings occur in more than one distinct text. Only those may be saved."""

    def __init__(self) -> None:
        self._text_ids: dict[str, int | None] = {}  # None after a second text

    def add_strings(self, strings: Iterable[str], text_id: int | None) -> None:
        for string in strings:
            if self._text_ids.setdefault(string, text_id) != text_id:
                self._text_ids[string] = None

    def group_by(self, normalize: Callable[[str], str]) -> "_TextIndex":
        grouped = _TextIndex()
        for string, text_id in self._text_ids.items():
            grouped.add_strings([normalize(string)], text_id)
        return grouped

    def is_private(self, string: str) -> bool:
        """An e-mail address is private however often it occurs."""
        return self._text_ids.get(string, 0) is not None or "@" in string


class VocabularyBuilder:
    """Accumulates the statistics behind a `Vocabulary`. A task with a subclass of that extends it.

    config: The settings of the network.
    key: The span group that holds the gold spans.
    """

    def __init__(self, config: NetworkConfig, key: str) -> None:
        self.config, self.key = config, key
        self.spellings: Counter[str] = Counter()
        self._labels: set[str] = set()
        self._span_lengths: Counter[int] = Counter()
        self._lemmas: Counter[tuple[str, str, str]] = Counter()
        self._morphs: Counter[str] = Counter()
        self._relations: Counter[tuple[bool, str]] = Counter()  # whether it is a root's, and name
        self._texts = _TextIndex()

    def add_example(self, example: Example) -> Gold | None:
        """Count `example`, and return its gold spans. It is skipped if it is not annotated."""
        if (gold := read_gold(example, self.key)) is None:
            return None
        doc, strings = example.predicted, example.predicted.vocab.strings
        counts = {strings[orth]: count for orth, count in doc.count_by(ORTH).items()}
        self.spellings.update({word: n for word, n in counts.items() if not word.isspace()})
        # Equal for all the forms in which a reader yields one text.
        text = "".join([normalization.unescape_treebank_word(token.text) for token in doc])
        self._texts.add_strings(counts, hash(normalization.normalize_for_matching(text)))
        self._labels |= {span.label for span in gold.spans + gold.misaligned}
        self._span_lengths.update(span.end - span.start for span in gold.spans)
        if self.config.syntax and is_parsed(example.reference):
            self._count_syntax(example.reference)
        return gold

    def _count_syntax(self, doc: Doc) -> None:
        strings, (morphs, relations, heads) = doc.vocab.strings, doc.to_array([MORPH, DEP, HEAD]).T
        self._lemmas.update(count_lemmas(doc))
        self._morphs.update(strings[key] for key in morphs.tolist())
        names = (strings[int(key)] for key in relations.tolist())
        self._relations.update(zip((heads == 0).tolist(), names, strict=True))

    def build_vocabulary(self) -> Vocabulary:
        """Return the vocabulary of the examples that were added."""
        words, syntax = self._build_words(), self._build_syntax()
        return Vocabulary(sorted(self._labels), self._get_max_length(), words, syntax)

    def _build_syntax(self) -> SyntaxVocabulary:
        is_private = self._texts.group_by(str.lower).is_private
        rules = hash_private_rules(learn_lemma_rules(self._lemmas), is_private)
        morphs = {"" if name == "_" else name for name, _ in self._morphs.most_common(_MAX_MORPHS)}
        ranked = [key for key, _ in self._relations.most_common() if key[1]]
        root = [name for is_root, name in ranked if is_root][:1]
        others = {name for is_root, name in ranked if not is_root}
        # The subtokens of a word that the tokenizer splits are joined by this relation.
        relations = merge_names(root, sorted(others | {"dep"} if root else others))
        tags = sorted({tag for tag, _, _ in self._lemmas})
        return SyntaxVocabulary(tags, rules, sorted(morphs), relations)

    def _make_word_key(self, spelling: str) -> str:
        return normalization.normalize_word(spelling).lower()

    def _count_words(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for spelling, count in self.spellings.items():
            counts[self._make_word_key(spelling)] += count
        return counts

    def _select_words(self, counts: Counter[str], is_punctuated: bool) -> dict[str, int]:
        ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:_MAX_WORD_COUNT]
        return {w: n for w, n in ranked if is_punctuated or not normalization.is_punctuation(w)}

    def _is_frequent(self, predicate: Callable[[str], bool]) -> bool:
        count = sum(count for word, count in self.spellings.items() if predicate(word))
        return count > _NOISE_FRACTION * self.spellings.total()

    def _build_words(self) -> WordVocabulary:
        is_punctuated = self._is_frequent(normalization.is_punctuation)
        counts = self._select_words(self._count_words(), is_punctuated)
        is_private = self._texts.group_by(self._make_word_key).is_private
        frequent = [word for word, _ in self.spellings.most_common(_MAX_WORD_COUNT)]
        capitalized = (word for word in frequent if word != word.lower() and word.isalpha())
        return WordVocabulary(
            {hash_word(word) if is_private(word) else word: n for word, n in counts.items()},
            select_symbols("".join(counts)),
            [word for word in capitalized if not self._texts.is_private(word)],
            self._is_frequent(lambda word: word != word.lower()),
            is_punctuated,
        )

    def _get_max_length(self) -> int:
        """The pointer's cost grows with it, so a large corpus's few outliers are ignored."""
        span_count = self._span_lengths.total()
        outliers = span_count // _SPANS_PER_OUTLIER if span_count > _LARGE_CORPUS_SPAN_COUNT else 0
        for length in sorted(self._span_lengths, reverse=True):
            if (outliers := outliers - self._span_lengths[length]) < 0:
                return length
        return 1
