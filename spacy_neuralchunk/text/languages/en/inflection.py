"""English inflections that suffix rules learned from a corpus do not cover."""

import re
from collections.abc import Sequence

# Each singular suffix and its plural, with the stems that take them.
_STEMS = {
    (
        "f",
        "ves",
    ): "cal dwar el hal hoo lea loa scar sel shea shel thie whar wol werewol bookshel meatloa",
    ("fe", "ves"): "kni li wi housewi midwi penkni",
    ("is", "es"): "analys ax cris diagnos ellips emphas hypothes metastas neuros oas paralys "
    "parenthes prognos prosthes psychos synops synthes test thes",
    ("on", "a"): "automat criteri gangli mitochondri phenomen polyhedr tax",
    ("um", "a"): "addend bacteri consorti curricul errat maxim memorand millenni minim ov "
    "referend ser spectr strat symposi",
    ("us", "i"): "alumn bacill cact foc fung loc nucle octop radi stimul syllab termin",
    ("a", "ae"): "alg antenn formul larv nebul pup supernov vertebr",
    ("ex", "ices"): "ap cod cort ind vert vort",
    ("ix", "ices"): "append hel matr",
    ("us", "era"): "gen",
    ("us", "ora"): "corp",
    ("", "x"): "bureau chateau plateau tableau",
    ("", "zes"): "fez quiz whiz",
    ("", "es"): "alias apparatus atlas bias bonus bus cactus campus canvas census chorus circus "
    "fetus gas iris lens octopus sinus status surplus virus walrus "
    "buffalo cargo domino echo embargo hero mango mosquito potato tomato tornado torpedo veto "
    "volcano",
    ("", "s"): "brownie calorie cookie movie pie prairie rookie selfie smoothie tie zombie "
    "ache avalanche cache headache moustache mustache niche quiche canoe foe oboe shoe toe "
    "emu guru menu",
    ("", ""): "news series species subspecies",
    ("", "ren"): "child grandchild schoolchild",
    ("", "en"): "ox",
    ("ouse", "ice"): "l m",
    ("oose", "eese"): "g",
    ("oot", "eet"): "f",
    ("ooth", "eeth"): "t",
    ("an", "en"): "m wom",
}
_SINGULARS = {
    stem + plural: stem + singular
    for (singular, plural), stems in _STEMS.items()
    for stem in stems.split()
}
# Also matches the singular's last letters where the plural hides them: "cache" but "coach".
_NUMBER_SUFFIX = re.compile(r"(?:(?<=[sxzho])es?|(?<![sui])s|(?<=[^aeiou])(?:ies?|y))$")
# A verb of one syllable doubles its consonant unless it has a silent e: "hopped" but "hoped".
_SILENT_E = re.compile(r"([^aeiouy]*(?:(?<=q)u)?[aeiouy][^aeiouwxy])(?:ed|ing)")
_CONTRACTIONS = {"'ll": "will", "'m": "be", "'re": "be", "'ve": "have", "n't": "not"}
AMBIGUOUS_CONTRACTIONS = frozenset(["'d", "’d", "'s", "’s"])


def find_irregular_lemma(word: str, tag: str) -> str | None:
    """Return the lemma of the lowercase `word` with the Treebank `tag`, if a rule here has it."""
    if tag in ("NN", "NNS"):
        return _SINGULARS.get(word)
    if tag in ("VBD", "VBG", "VBN") and word.isalpha() and (match := _SILENT_E.fullmatch(word)):
        return f"{match[1]}e"
    return _CONTRACTIONS.get(word.replace("’", "'"))


def resolve_contraction(words: Sequence[str], tags: Sequence[str]) -> str | None:
    """Return the lemma of a verb in `AMBIGUOUS_CONTRACTIONS`, which depends on the next verb.

    words: The contraction and the next few tokens, in lowercase.
    tags: Their Treebank tags.
    """
    if not tags[0].startswith(("VB", "MD")):
        return None
    pairs = zip(words[1:], tags[1:], strict=True)
    word, tag = next((pair for pair in pairs if pair[1] != "RB" or pair[0] == "better"), ("", ""))
    if words[0][1] == "s":
        return "have" if word in ("been", "got", "had") else "be"
    is_perfect = (
        tag in ("VBN", "VBD") or word in ("been", "better") or tags[0] != "MD" and tag != "VB"
    )
    return "have" if is_perfect else "would"


def remove_number_suffix(word: str) -> str:
    """Return a key that the singular and the plural of the lowercase noun `word` share."""
    singular = _SINGULARS.get(word, word)
    return _NUMBER_SUFFIX.sub(lambda match: "y" if match[0][0] in "iy" else "", singular)
