"""Building a `Lexicon` from a corpus and the `--values` files."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, product
from pathlib import Path

from ..errors import NeuralChunkError
from ..text.lexicon import Lexicon
from ..text.normalization import make_synonym_key, normalize_for_matching
from ..text.patterns import BoundedPattern
from .formats.records import Source
from .formats.value_list import read_values
from .reading import Corpus

MAX_VALUE_COUNT = 500_000
_MAX_LISTED = 5

SynonymTables = dict[str, dict[str, str]]  # as `Lexicon.synonyms`


def read_value_lists(arguments: Iterable[str], encoding: str) -> dict[str, list[str]]:
    """Return the values of each label.

    arguments: The values of `--values`, each of the form LABEL=FILE.
    encoding: The encoding of the files.
    """
    lists: dict[str, list[str]] = {}
    for argument in arguments:
        label, _, file = argument.partition("=")
        if not (label and file):
            raise NeuralChunkError(f"--values {argument}: expected LABEL=FILE, as in city=a.txt.")
        source = Source(Path(file).expanduser(), encoding)
        lists.setdefault(label, []).extend(read_values(source, label))
    return lists


def build_lexicon(
    corpus: Corpus,
    value_lists: Mapping[str, Sequence[str]],
    log_message: Callable[[str], None],
    base_labels: Iterable[str] = (),
) -> Lexicon:
    """Assign each value list, synonym and regex to the labels that it is for.

    corpus: Supplies annotated values, lookup tables, synonyms and regexes.
    value_lists: Further lists, by the name of a label or of one of its dotted parts.
    log_message: Receives warnings about the entries that are left out.
    base_labels: The labels of a base model, which `corpus` may lack.
    """
    annotated: dict[str, set[str]] = {label: set() for label in base_labels}
    for span in corpus.spans:
        annotated.setdefault(span.label_, set()).update(_make_keys([span.text, span.kb_id_]))
    lists: dict[str, list[str]] = defaultdict(list)
    for name, values in value_lists.items():
        if not (labels := _find_labels_by_name(name, annotated)):
            raise NeuralChunkError(
                f"--values {name}: the corpus has no such label, and a list needs annotated "
                f"examples. Expected one of: {', '.join(sorted(annotated)) or 'no slots'}."
            )
        for label in labels:
            lists[label] += values
    for name, values in corpus.lookups.items():
        labels = _find_labels_by_name(name, annotated) or _find_label_by_values(values, annotated)
        for label in labels:
            lists[label] += values
        if not labels:
            log_message(f"Left out the lookup table {name!r}: no label has its name or its values.")
    synonyms = _assign_synonyms(corpus, lists, log_message)
    for label, table in synonyms.items():  # one that is in no example must be listed to be found
        lists[label] += chain(*table.items())
    if (count := sum(map(len, lists.values()))) > MAX_VALUE_COUNT:
        raise NeuralChunkError(f"{count:,} values are listed. The limit is {MAX_VALUE_COUNT:,}.")
    distinct = {label: sorted(set(values)) for label, values in sorted(lists.items()) if values}
    patterns = _assign_patterns(corpus, annotated, log_message)
    return Lexicon(distinct, _merge_synonyms(corpus, synonyms), patterns)


def _make_keys(values: Iterable[str]) -> set[str]:
    return set(filter(None, map(normalize_for_matching, values)))


def _assign_synonyms(
    corpus: Corpus, lists: Mapping[str, Sequence[str]], log_message: Callable[[str], None]
) -> SynonymTables:
    """Return the part of `corpus.synonyms` for each label.

    The synonyms of a canonical value are for the labels that have it or one of them, annotated or
    in `lists`, and for those labels' other roles.
    """
    if not corpus.synonyms:
        return {}
    seen = [(span.label_, text) for span in corpus.spans for text in (span.text, span.kb_id_)]
    seen += [(label, value) for label, values in lists.items() for value in values]
    labels_by_entity, entities_by_key = defaultdict(set), defaultdict(set)
    for label, text in seen:
        labels_by_entity[entity := label.partition(".")[0]].add(label)
        entities_by_key[make_synonym_key(text)].add(entity)
    texts_by_value = defaultdict(list)
    for text, value in corpus.synonyms.items():
        texts_by_value[value].append(text)
    tables: SynonymTables = defaultdict(dict)
    unassigned = []
    for value, texts in texts_by_value.items():
        keys = filter(None, map(make_synonym_key, [value, *texts]))
        if not (entities := {entity for key in keys for entity in entities_by_key[key]}):
            unassigned.append(repr(value))
        for label in sorted(label for entity in entities for label in labels_by_entity[entity]):
            tables[label] |= dict.fromkeys(texts, value)
    if unassigned:
        log_message(
            f"Left out the synonyms of {_format_names(unassigned)}: no label has such a value. "
            "Annotate it in an example, or add it to a value list."
        )
    return tables


def _merge_synonyms(corpus: Corpus, declared: SynonymTables) -> SynonymTables:
    """Key `declared` by `make_synonym_key`, and add the annotated values, which take precedence.

    A text that is annotated with several canonical values maps to the most frequent.
    """
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for span in corpus.spans:
        if span.kb_id:
            counts[span.label_, make_synonym_key(span.text)][span.kb_id_] += 1
    synonyms: SynonymTables = defaultdict(dict)
    for (label, key), value_counts in counts.items():
        ((value, _),) = value_counts.most_common(1)
        synonyms[label].setdefault(make_synonym_key(value), value)
        synonyms[label][key] = value
    for label, table in declared.items():
        pairs = [*((value, value) for value in table.values()), *table.items()]
        synonyms[label] = {make_synonym_key(text): value for text, value in pairs} | synonyms[label]
    return dict(synonyms)


def _assign_patterns(
    corpus: Corpus, labels: Iterable[str], log_message: Callable[[str], None]
) -> dict[str, list[str]]:
    """Return the usable regexes of each label. An entry that is not named after one of `labels` is
    for the label of which it matches the most values in full."""
    patterns: dict[str, set[str]] = defaultdict(set)
    unassigned = []
    texts = {doc.text for doc in corpus.docs} if corpus.patterns else set()
    for name, locations in corpus.patterns.items():
        usable = []
        for source, location in locations.items():
            try:
                usable.append(_compile_pattern(source, texts))
            except NeuralChunkError as error:
                log_message(f"Left out {location}: {error}")
        named = _find_labels_by_name(name, labels) or _find_label_by_patterns(usable, corpus)
        for label, pattern in product(named, usable):
            patterns[label].add(pattern.source)
        if usable and not named:
            unassigned.append(repr(name))
    if unassigned:
        problem = "no label has such a name or a matching value"
        log_message(f"Left out the regexes of {_format_names(unassigned)}: {problem}.")
    return {label: sorted(sources) for label, sources in sorted(patterns.items())}


def _compile_pattern(source: str, texts: Iterable[str]) -> BoundedPattern:
    """A timeout on one of the training `texts` would recur in every epoch, so it is an error."""
    pattern = BoundedPattern(source)
    if any(pattern.find_matches(text) is None for text in texts):
        hint = "Remove its nested or overlapping repetitions."
        raise NeuralChunkError(f"The regex '{source:.80}' times out on the corpus. {hint}")
    return pattern


def _find_label_by_patterns(patterns: Sequence[BoundedPattern], corpus: Corpus) -> list[str]:
    counts = Counter(
        label
        for label, text in sorted({(span.label_, span.text) for span in corpus.spans})
        if any(pattern.find_matches(text) == [(0, len(text))] for pattern in patterns)
    )
    return [label for label, _ in counts.most_common(1)]


def _format_names(names: Sequence[str]) -> str:
    remainder = f" and {len(names) - _MAX_LISTED} more" if len(names) > _MAX_LISTED else ""
    return ", ".join(names[:_MAX_LISTED]) + remainder


def _find_labels_by_name(name: str, labels: Iterable[str]) -> list[str]:
    """`city` also matches its roles, such as `city.departure` and `fromloc.city`."""
    name = name.casefold()
    return [label for label in labels if name in (label.casefold(), *label.casefold().split("."))]


def _find_label_by_values(values: Iterable[str], annotated: dict[str, set[str]]) -> list[str]:
    """The label with the largest overlap. In Rasa, the table `cities` may serve `city`."""
    keys = _make_keys(values)
    best = max(annotated, key=lambda label: len(annotated[label] & keys), default=None)
    return [best] if best and annotated[best] & keys else []
