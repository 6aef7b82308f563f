"""English quantifiers and head-initial compounds, which a parse does not distinguish."""

import re
from collections.abc import Sequence

from spacy.lang.en.stop_words import STOP_WORDS

from ..base import split_words

_QUANTIFIERS = split_words(
    "all another any both countless dozen each either enough every few fewer fewest innumerable "
    "least less little many more most much neither numerous several some various"
)
_QUANTIFIER_ENDINGS = split_words("than hundred thousand million billion")
# A phrase with one of these as its only noun is a quantifier: "a lot", but not "a parking lot".
_QUANTITY_NOUNS = split_words("lot lots bit plenty others")
# These quantify only before "of", and not after "the": "a number of", but "the number of".
_PARTITIVE_NOUNS = split_words(
    "bunch couple deal dozens half handful hundreds loads millions billions number thousands tons"
)
_MASS_NOUNS = split_words("butter effort extra help luck milk money oil salt sugar time water")
_CUE_WORDS = _QUANTIFIERS | _QUANTITY_NOUNS | _PARTITIVE_NOUNS | {"one"}

_OFFICES = (
    "adjutant attorney auditor comptroller consul director governor inspector postmaster "
    "prosecutor secretary secretaries solicitor surgeon"
)
# Each adjective that follows its noun, with those nouns if it is also a noun itself.
_POSTPOSITIVES = {
    **dict.fromkeys(["general", "generals"], split_words(_OFFICES)),
    **dict.fromkeys(["royal", "royale"], split_words("battle princess")),
    "public": split_words("notary notaries"),
    "laureate": split_words("poet"),
    **dict.fromkeys(
        split_words(
            "apparent aplenty designate elect emerita emeritus errant extraordinaire galore "
            "incarnate martial plenipotentiary politic presumptive"
        ),
        frozenset[str](),
    ),
}
# The tokens after the head of a hyphenated compound: "passers-by", "jack-of-all-trades".
_HYPHENATED_TAIL = re.compile(
    r"(?<=\w{3}) - (?:(?:at|by|de|in|of|on|to)(?: - \w+){1,2}|by|in|off|on|out|up)$"
)


def count_quantifier_words(words: Sequence[str], pos: Sequence[str]) -> int:
    """Return the length of the prefix of a noun phrase that ends with its last quantifier.

    words: The lowercase tokens of the phrase, and the token after it or "".
    pos: The part of speech of each token of the phrase.
    """
    if _CUE_WORDS.isdisjoint(words):
        return 0
    is_partitive = words[-2] in _PARTITIVE_NOUNS and words[-1] == "of"
    is_quantity = is_partitive or words[-2] in _QUANTITY_NOUNS or words[-3:-1] == ["no", "one"]
    if is_quantity and "the" not in words[:-1] and {"NOUN", "PROPN"}.isdisjoint(pos[:-1]):
        return len(pos)
    length = 0
    for i, tag in enumerate(pos):
        if words[i] in _QUANTIFIERS and _is_quantifier(words, pos, i):
            length = i + 1 + (words[i + 1] in _QUANTIFIER_ENDINGS)
        elif tag in ("NOUN", "PROPN"):
            break
    return length


def _is_quantifier(words: Sequence[str], pos: Sequence[str], i: int) -> bool:
    if pos[i] == "PROPN" or words[i + 1] == "-" or i and words[i - 1] == "-":
        return False
    if words[i] == "little":  # "little time" and "a little salt", but not "a little girl"
        is_bare = set(pos[:i]) <= {"ADV"} and not words[-2].endswith(("s", "children"))
        return is_bare or words[i + 1] in _MASS_NOUNS
    if words[i + 1] == "than":
        return "ADJ" not in pos[i + 2 : i + 3]  # as in "a less than ideal tool"
    is_degree = pos[i] == "ADV" and i + 1 < len(pos) and pos[i + 1] in ("ADJ", "ADV", "VERB")
    return not is_degree  # as in "the most useful tool"


def find_compound_head(words: Sequence[str], head: int) -> int:
    """Return the index of the true head of a phrase such as "attorney general" or "passers-by".

    words: The lowercase tokens of the phrase.
    head: The index of its head in the parse, which is the last word of almost any compound.
    """
    is_hyphenated = head > 1 and words[head - 1] == "-"
    if head and (nouns := _POSTPOSITIVES.get(words[head])) is not None:
        noun = words[head - 1 - is_hyphenated]
        is_match = noun in nouns or noun[:-1] in nouns if nouns else noun not in STOP_WORDS
        return head - 1 - is_hyphenated if is_match else head
    tail = _HYPHENATED_TAIL.search(" ".join(words[: head + 1])) if is_hyphenated else None
    return head - tail[0].count(" ") if tail else head
