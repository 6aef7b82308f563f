"""The report of `neuralchunk check`: a corpus's statistics and annotation problems."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate

from spacy.tokens import Doc

from ..spans.alignment import describe_conflicts, get_intent
from ..spans.notation import escape_text
from ..text.normalization import normalize_word
from .lexicon import Lexicon
from .reading import Corpus, require_annotations
from .splitting import compute_text_key

MIN_EXAMPLE_COUNT = 10  # a label or intent with fewer examples is reported as too rare
_MAX_LISTED = 20
_LENGTH_RANGES = ((1, 1), (2, 2), (3, 3), (4, 5), (6, 10), (11, 20))


def check_corpus(corpus: Corpus, dev: Corpus | None = None, lexicon: Lexicon | None = None) -> str:
    """Return the report as text. Raises if the corpus has no annotations.

    corpus: The training set.
    dev: A dev set to check and to compare with it.
    lexicon: The value lists and synonyms to summarize.
    """
    require_annotations(corpus)
    labels = count_labels(corpus)
    n_sentences = sum(
        sum(1 for _ in doc.sents) if len(doc) and doc.has_annotation("SENT_START") else 1
        for doc in corpus.docs
    )
    sections = [
        f"{corpus.path}: {n_sentences} sentences, {sum(map(len, corpus.docs))} tokens, "
        f"{labels.total()} spans, {len(labels)} labels",
        _format_section("Labels", [f"{n:7}  {label}" for label, n in labels.most_common()]),
        _format_span_lengths(corpus),
        _format_rare_names("Labels", labels, "spans"),
        *_report_intents(corpus),
        *_report_lexicon(lexicon or Lexicon()),
        *_report_problems(corpus),
    ]
    if dev:
        sections += [f"{dev.path}: the dev set, {len(dev.docs)} texts", *_report_problems(dev)]
        sections += _compare_with_train(dev, corpus)
    return "\n\n".join(sections)


def count_labels(corpus: Corpus) -> Counter[str]:
    """Count the gold spans of each label.

    corpus: The corpus to count in.
    """
    return Counter(span.label_ for span in corpus.spans)


def count_intents(corpus: Corpus) -> Counter[str]:
    """Count the texts of each intent.

    corpus: The corpus to count in. The result is empty unless `corpus.has_intents`.
    """
    return Counter(filter(None, map(get_intent, corpus.docs)) if corpus.has_intents else ())


def list_conflicts(corpus: Corpus) -> list[str]:
    """Describe each pair of gold spans that overlap or, in a nested corpus, that cross.

    corpus: The corpus to search.
    """
    return [
        f"{location}: {conflict}"
        for doc, location in zip(corpus.docs, corpus.locations, strict=True)
        for conflict in describe_conflicts(doc, corpus.key, nested=corpus.nested)
    ]


def _report_intents(corpus: Corpus) -> Iterator[str]:
    if not (intents := count_intents(corpus)):
        return
    slots: dict[str | None, set[str]] = defaultdict(set)
    for doc in corpus.docs:
        slots[get_intent(doc)].update(span.label_ for span in doc.spans.get(corpus.key, ()))
    suffixes = {name: f": {', '.join(sorted(labels))}" for name, labels in slots.items() if labels}
    lines = [f"{n:7}  {name}{suffixes.get(name, '')}" for name, n in intents.most_common()]
    yield _format_section(f"Intents: {len(lines)}", lines)
    yield _format_rare_names("Intents", intents, "texts")
    if n_without_intent := len(corpus.docs) - intents.total():
        yield f"Texts without an intent: {n_without_intent}"


def _report_lexicon(lexicon: Lexicon) -> Iterator[str]:
    if lines := [f"{len(values):7}  {label}" for label, values in lexicon.value_lists.items()]:
        yield _format_list("Value lists", lines)
    if lines := [f"{len(patterns):7}  {label}" for label, patterns in lexicon.patterns.items()]:
        yield _format_list("Labels with regexes", lines)
    if canonical := {value for table in lexicon.synonyms.values() for value in table.values()}:
        yield f"Values with synonyms: {len(canonical)}"


def _report_problems(corpus: Corpus) -> Iterator[str]:
    verb, misaligned = "cross" if corpus.nested else "overlap", corpus.misaligned
    conflicts = list_conflicts(corpus)
    yield _format_list("Spans that start or end inside a token (they count as unknown)", misaligned)
    yield _format_list(f"Spans that {verb} (training needs --overlaps longest)", conflicts)
    yield _format_list("Sentences annotated in two ways", _list_inconsistencies(corpus))


def _format_span_lengths(corpus: Corpus) -> str:
    lengths = Counter(len(span) for span in corpus.spans)
    max_length, lines = max(lengths, default=0), []
    for low, high in (*_LENGTH_RANGES, (21, max_length)):
        if count := sum(n for length, n in lengths.items() if low <= length <= high):
            lines.append(f"{count:7}  {low}" + (f" to {high}" if high > low else ""))
    return _format_section("Span lengths in tokens", [*lines, f"The longest has {max_length}."])


def _list_inconsistencies(corpus: Corpus) -> list[str]:
    """Describe each text that occurs with different annotations."""
    # For each text, the index of the first Doc with each distinct annotation.
    versions: dict[str, dict[frozenset[object], int]] = defaultdict(dict)
    for i, doc in enumerate(corpus.docs):
        if corpus.key in doc.spans:
            offsets = [0, *accumulate(len(token.text.strip()) for token in doc)]
            spans = [(offsets[s.start], offsets[s.end], s.label) for s in doc.spans[corpus.key]]
            versions[compute_text_key(doc)].setdefault(frozenset([*spans, get_intent(doc)]), i)
    lines = []
    for indices in (version.values() for version in versions.values() if len(version) > 1):
        locations = " and ".join(str(corpus.locations[i]) for i in indices)
        lines.append(f"{_format_excerpt(corpus.docs[min(indices)])}: {locations}")
    return lines


def _compare_with_train(dev: Corpus, train: Corpus) -> Iterator[str]:
    train_keys = set(map(compute_text_key, train.docs))
    duplicates = [
        f"{location}: {_format_excerpt(doc)}"
        for doc, location in zip(dev.docs, dev.locations, strict=True)
        if compute_text_key(doc) in train_keys
    ]
    yield _format_list("Dev sentences that are also in train (they flatter the score)", duplicates)
    train_labels, dev_labels = count_labels(train), count_labels(dev)
    yield _format_list("Dev labels that train lacks", sorted(dev_labels.keys() - train_labels))
    yield _format_list("Train labels that dev lacks", sorted(train_labels.keys() - dev_labels))
    if dev.has_intents:
        new_intents = sorted(count_intents(dev).keys() - count_intents(train))
        yield _format_list("Dev intents that train lacks", new_intents)
    train_words = {normalize_word(token.lower_) for doc in train.docs for token in doc}
    is_new = [normalize_word(token.lower_) not in train_words for doc in dev.docs for token in doc]
    yield f"Dev words that train lacks: {sum(is_new) / max(len(is_new), 1):.1%}"


def _format_excerpt(doc: Doc) -> str:
    return repr(doc[:10].text + (" ..." if len(doc) > 10 else ""))


def _format_rare_names(title: str, counts: Counter[str], unit: str) -> str:
    lines = [f"{name} ({n})" for name, n in counts.most_common() if n < MIN_EXAMPLE_COUNT]
    return _format_list(f"{title} too rare to learn (under {MIN_EXAMPLE_COUNT} {unit})", lines)


def _format_list(title: str, lines: Sequence[str]) -> str:
    """Format a section with the number of lines in its title, truncated to `_MAX_LISTED` lines."""
    remainder = [f"and {len(lines) - _MAX_LISTED} more"] if len(lines) > _MAX_LISTED else []
    return _format_section(f"{title}: {len(lines) or 'none'}", [*lines[:_MAX_LISTED], *remainder])


def _format_section(title: str, lines: Sequence[str]) -> str:
    return "\n  ".join([title, *map(escape_text, lines)])
