"""Lemmatization by suffix rules, which are learned for each tag from a parsed corpus.

A rule is the string `KEEP CUT ADD`: 1 to keep the word's case or 0 to lowercase it, the number of
characters to remove from its end, and the text to append. The longest suffix with a rule applies.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from os.path import commonprefix

from .hashing import hash_word

LemmaRules = dict[str, dict[str, str]]  # tag -> lowercase suffix -> rule

_WORD_START = "^"  # A suffix that starts with it matches only the whole word.
_MAX_PRIVATE_SUFFIX_LENGTH = 3


def lemmatize_word(word: str, rules: Mapping[str, str]) -> str:
    """Return the lemma of a word.

    word: The token's text.
    rules: The rules of the token's tag, by suffix.
    """
    key = _WORD_START + word.lower()
    keep_case, n_cut, added = (rules.get(hash_word(key)) or _find_rule(key, rules)).split(" ", 2)
    stem = word if keep_case == "1" else word.lower()
    return stem[: max(len(stem) - int(n_cut), 0)] + added or word


def _find_rule(key: str, rules: Mapping[str, str]) -> str:
    """Return the rule of the longest suffix of `key` that has one, or the identity rule."""
    for i in range(max(len(key) - 32, 0), len(key) + 1):
        if rule := rules.get(key[i:]):
            return rule
    return "1 0 "


def learn_lemma_rules(counts: Mapping[tuple[str, str, str], int]) -> LemmaRules:
    """Learn a small rule set that gives each word its most frequent lemma.

    counts: The frequency of each (tag, word, lemma).
    """
    entries: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for (tag, word, lemma), count in counts.items():
        for rule in _list_shortest_edits(word, lemma):
            entries[tag][_WORD_START + word.lower()][rule] += count
    return {tag: _select_rules(words) for tag, words in entries.items()}


def hash_private_rules(rules: LemmaRules, is_private: Callable[[str], bool]) -> LemmaRules:
    """Hash the key of each rule for a whole private word, or drop a rule that would reveal it.

    rules: The learned rules, which are not modified.
    is_private: Whether a lowercase word must not be saved.
    """
    result: LemmaRules = {tag: {} for tag in rules}
    for tag, table in rules.items():
        for suffix, rule in table.items():
            if not (suffix.startswith(_WORD_START) and is_private(suffix[1:])):
                result[tag][suffix] = rule
            elif len(rule.split(" ", 2)[2]) <= _MAX_PRIVATE_SUFFIX_LENGTH:
                result[tag][hash_word(suffix)] = rule
    return result


def _list_shortest_edits(word: str, lemma: str) -> list[str]:
    """A lowercase `word` yields two rules, since it does not show whether case is kept."""
    stems = {"0": word.lower(), "1": word}
    n_shared = {keep: len(commonprefix([stem, lemma])) for keep, stem in stems.items()}
    n = max(n_shared.values())
    return [f"{keep} {len(stems[keep]) - n} {lemma[n:]}" for keep in stems if n_shared[keep] == n]


def _select_rules(words: Mapping[str, Counter[str]]) -> dict[str, str]:
    """Give a suffix a rule only if it fits more of its words than a shorter suffix's rule does."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)  # suffix -> rule -> number of words
    for word, rules in words.items():
        best = [rule for rule, count in rules.items() if count == max(rules.values())]
        for i in range(len(word) + 1):
            counts[word[i:]].update(rule for rule in best if int(rule.split()[1]) <= len(word) - i)
    selected: dict[str, str] = {}
    for suffix in sorted(filter(counts.get, counts), key=len):
        ((rule, count),) = counts[suffix].most_common(1)
        # The rule of a single irregular word is not generalized to other words with its suffix.
        is_supported = count > 1 or suffix.startswith(_WORD_START)
        if is_supported and count > counts[suffix][_find_rule(suffix, selected)]:
            selected[suffix] = rule
    return selected
