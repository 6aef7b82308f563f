"""Conversion of CoNLL-2000 NP chunks to noun phrases. All indices are token indices in a Doc."""

import re
from collections.abc import Iterable, Iterator

from spacy.attrs import IS_ALPHA, ORTH
from spacy.strings import get_string_id
from spacy.tokens import Doc, Token

from ..networks.heads.roles import Column
from ..text.languages import LanguageRules, get_language_rules
from ..text.markup import get_visible_text
from ..text.normalization import is_punctuation, unescape_treebank_word
from .syntax_columns import Syntax

Bounds = tuple[int, int]  # a start and an exclusive end

# A delimiter is a bracket or a quote.
_CLOSING_DELIMITERS = dict(zip("([{“«‘\"'", ")]}”»’\"'", strict=True))
_DELIMITER = re.compile(r"""[][(){}“”«»"]|^[‘'’]$""")
_PLAIN_PHRASE = re.compile(r"(?!.*-[LR].B-)[^\W_](?:[\w .,&%$/+–-]|['’](?=s))*(?<=[^\W_])")
_SEPARATORS = (",", ";", "，", "、")
_STRIPPED = frozenset([*_SEPARATORS, ".", ":", "-", "--", "–", "—", "...", "…", "/", "*", "_"])
_MAX_EXTENSION = 3  # tokens that a phrase may gain to include a matching delimiter
MODIFIER_POS = ("ADJ", "NOUN", "PROPN")
_OPENING_BRACKET = get_string_id("(")
# It has two capitals, and is singular: a plural such as "(EVs)" ends its phrase.
_ABBREVIATION = re.compile(r"\( ?(?=[\w&./-]*[A-Z][\w&./-]*[A-Z\d])[\w&./-]{2,12}(?<!s) ?\)")
_MAX_ABBREVIATION_TOKENS, _MAX_INTERRUPTED_TOKENS = 7, 12


def list_strings(doc: Doc, attribute: int) -> list[str]:
    """Return the string `attribute` of each token of `doc`, faster than a loop over it does."""
    return list(map(doc.vocab.strings.__getitem__, doc.to_array(attribute).tolist()))


def is_plain_phrase(texts: list[str]) -> bool:
    """Whether the tokens `texts` have no delimiter, and no punctuation at either end."""
    return "".join(texts).isalpha() or bool(_PLAIN_PHRASE.fullmatch(" ".join(texts)))


def merge_possessors(doc: Doc, chunks: Iterable[Bounds]) -> list[Bounds]:
    """Merge each of the sorted `chunks` of `doc` that starts with `'s` with its possessor."""
    is_possessive, merged = get_language_rules(doc.lang_).is_possessive, list[Bounds]()
    for start, end in chunks:
        has_possessor = merged and merged[-1][1] == start and is_possessive(doc[start])
        merged.append((merged.pop()[0] if has_possessor else start, end))
    return merged


def merge_abbreviations(doc: Doc, chunks: list[Bounds], syntax: Syntax) -> list[Bounds]:
    """Join the parts of each noun phrase that a bracketed abbreviation interrupts.

    The chunker ends a chunk before the bracket of "an electric vehicle (EV) charger".

    doc: The chunked Doc.
    chunks: Its NP chunks, sorted and disjoint.
    syntax: Its syntax.
    """
    openings = (doc.to_array(ORTH) == _OPENING_BRACKET).nonzero()[0].tolist()
    starts = {start for start, _ in chunks} if openings else set()
    joined = list(
        filter(None, (_find_interrupted_phrase(doc, i, starts, syntax) for i in openings))
    )
    if not joined:
        return chunks
    merged: list[Bounds] = []
    for start, end in sorted(chunks + joined):
        if merged and start < merged[-1][1]:
            start, previous_end = merged.pop()
            end = max(end, previous_end)
        merged.append((start, end))
    return merged


def _find_interrupted_phrase(
    doc: Doc, opening: int, chunk_starts: set[int], syntax: Syntax
) -> Bounds | None:
    """Return the nouns and modifiers on both sides of an abbreviation that starts at `opening`."""
    following = doc[opening : opening + _MAX_ABBREVIATION_TOKENS]
    if not _ABBREVIATION.match(following.text):
        return None

    def is_in_phrase(i: int) -> bool:
        if not 0 <= i < len(doc) or abs(i - opening) > _MAX_INTERRUPTED_TOKENS:
            return False
        is_hyphenated = any(t.text == "-" and _is_attached(t) for t in doc[max(i - 1, 0) : i + 2])
        return is_hyphenated or syntax.get_pos(i) in MODIFIER_POS

    start = opening
    end = after = next(token.i for token in following if ")" in token.text) + 1
    while is_in_phrase(start - 1):
        start -= 1
    while is_in_phrase(end) and (end == after or end not in chunk_starts):
        end += 1
    while end > after and syntax.get_pos(end - 1) not in ("NOUN", "PROPN"):
        end -= 1
    if end == after and after in chunk_starts and syntax.get_pos(after) in ("ADJ", "VERB"):
        end += 1
    if start == opening or end == after:
        return None
    is_determiner = (
        syntax.get_column(Column.IS_DETERMINER)[max(start - 2, 0) : start] > 0
    ).tolist()
    if is_determiner == [True, False] and syntax.get_pos(start - 1) in ("VERB", "NUM"):
        start -= 2
    elif start and (is_determiner[-1] or syntax.get_pos(start - 1) in ("DET", "NUM")):
        start -= 1
    # "In the United Kingdom (UK) prices rose" has two phrases.
    is_fronted = start > 0 and syntax.get_pos(start - 1) == "ADP" and doc[start - 1].is_title
    precedes_verb = end < len(doc) and syntax.get_pos(end) in ("VERB", "AUX")
    return None if is_fronted and precedes_verb else (start, end)


def build_noun_phrases(doc: Doc, chunks: list[Bounds], syntax: Syntax | None) -> list[Bounds]:
    """Split coordinations into their items, and apply `trim_phrase_boundaries` to each phrase.

    doc: The chunked Doc.
    chunks: Its NP chunks, sorted and disjoint.
    syntax: Its syntax. Without it, no chunk is split.
    """
    (is_alpha, orths), strings = doc.to_array([IS_ALPHA, ORTH]).T.tolist(), doc.vocab.strings
    is_head = (syntax.get_column(Column.IS_HEAD) > 0).tolist() if syntax else []
    phrases: list[Bounds] = []
    for i, (start, end) in enumerate(chunks):
        is_list = sum(is_head[start:end]) > 1
        if not is_list and (
            all(is_alpha[start:end])
            or is_plain_phrase([strings[orth] for orth in orths[start:end]])
        ):
            phrases.append((start, end))
            continue
        next_start = chunks[i + 1][0] if i + 1 < len(chunks) else len(doc)
        for item in _split_items(doc, start, end, syntax) if syntax and is_list else [(start, end)]:
            limits = phrases[-1][1] if phrases else 0, next_start if item[1] == end else item[1]
            if phrase := trim_phrase_boundaries(doc, item, limits, syntax):
                phrases.append(phrase)
    return phrases


def find_head_index(doc: Doc, start: int, end: int, syntax: Syntax) -> int:
    """Return the index of the head word of `doc[start:end]`, according to the Doc's `syntax`."""
    if end - start == 1:
        return start
    scores = syntax.get_column(Column.IS_HEAD)[start:end].tolist()
    words = [doc[i].lower_ for i in range(start, end)]
    return start + select_head(words, scores, get_language_rules(doc.lang_))


def select_head(words: list[str], scores: list[int], rules: LanguageRules) -> int:
    """Return the index of a phrase's head among its lowercase `words`, with `Column.IS_HEAD` as
    their `scores`."""
    if ")" in words[3:-1]:  # The head of "an electric vehicle (EV) charger" follows the bracket.
        return max(range(words.index(")", 3) + 1, len(words)), key=lambda i: (scores[i], i))
    return rules.find_compound_head(words, scores.index(max(scores)))


def trim_footnote(doc: Doc, start: int, end: int) -> Bounds:
    """Return the bounds of `doc[start:end]` without the later tokens of a final footnote reference.

    The token in which the reference starts is kept, since it includes a word: `granite.[3`.
    """
    for token in doc[start:end]:
        if "[" in token.text and get_visible_text(doc[token.i : token.i + 1]) != token.text:
            return start, end if "]" in doc[token.i + 1 : end - 1].text else token.i + 1
    return start, end


def _split_items(doc: Doc, start: int, end: int, syntax: Syntax) -> Iterator[Bounds]:
    """Split at each separator or conjunction that has a head on both sides."""
    heads = (syntax.get_column(Column.IS_HEAD)[start:end] > 0).nonzero()[0] + start
    for i in range(heads[0] + 1, heads[-1]):
        token = doc[i]
        is_word = token.is_alpha and not _is_attached(token)  # unlike "and" in "give-and-take"
        if token.text in _SEPARATORS or is_word and syntax.get_pos(i) == "CCONJ":
            if ((start <= heads) & (heads < i)).any():
                yield start, i
                start = i + 1
            elif start == i:  # "and" after a comma
                start = i + 1
    yield start, end


def trim_phrase_boundaries(
    doc: Doc, bounds: Bounds, limits: Bounds, syntax: Syntax | None
) -> Bounds | None:
    """Strip punctuation and markup from both ends of a phrase, and balance its delimiters.

    The phrase is extended to a nearby matching delimiter, or else cut at the unmatched one.

    doc: The phrase's Doc.
    bounds: The phrase.
    limits: The range within which it may be extended.
    syntax: The Doc's syntax, which decides the side of a cut that is kept.
    Returns the new bounds, or None if no word remains.
    """
    start, end = _strip_phrase(doc, *bounds, syntax)
    while unmatched := _find_unmatched_delimiter(doc, start, end):
        i, is_opening = unmatched
        is_in_word = not is_punctuation(doc[i].text)  # as in `fee(s`
        can_extend = is_in_word or (start < i if is_opening else i < end - 1)
        if can_extend and (extended := _extend_phrase(doc, start, end, limits, is_opening)):
            return extended
        if "](" in doc[i].text or syntax and syntax.is_skipped(i):
            break  # the delimiter of a link or of code
        head = find_head_index(doc, start, end, syntax) if syntax else end - 1
        if head == i and is_in_word:
            break
        start, end = (start, i) if head < i or i == end - 1 else (i + 1, end)
        start, end = _strip_phrase(doc, start, end, syntax)
    return None if all(is_punctuation(token.text) for token in doc[start:end]) else (start, end)


def _strip_phrase(doc: Doc, start: int, end: int, syntax: Syntax | None) -> Bounds:
    while start < end and _is_strippable(doc[start], syntax):
        start += 1
    while start < end and _is_strippable(doc[end - 1], syntax):
        end -= 1
    return start, end


def _is_strippable(token: Token, syntax: Syntax | None) -> bool:
    text = token.text
    if text == "." and token.i and not token.nbor(-1).whitespace_ and len(token.nbor(-1)) < 4:
        return False  # the period of an abbreviation
    is_skipped = syntax is not None and syntax.is_skipped(token.i)
    return is_skipped or token.is_space or text in _STRIPPED


def _extend_phrase(doc: Doc, start: int, end: int, limits: Bounds, to_right: bool) -> Bounds | None:
    """Return the smallest extension within `limits` that has no unmatched delimiter."""
    for n in range(1, min(_MAX_EXTENSION, limits[1] - end if to_right else start - limits[0]) + 1):
        extended = (start, end + n) if to_right else (start - n, end)
        if _find_unmatched_delimiter(doc, *extended) is None:
            return extended
    return None


def _find_unmatched_delimiter(doc: Doc, start: int, end: int) -> tuple[int, bool] | None:
    """Return the token index of an unmatched delimiter, and whether it is an opening one."""
    pending: list[tuple[int, str]] = []  # each open delimiter's index, and its closing delimiter
    for token in doc[start:end]:
        for delimiter in _DELIMITER.findall(unescape_treebank_word(token.text)):
            if pending and pending[-1][1] == delimiter:
                pending.pop()
            elif _is_apostrophe_or_inches(delimiter, token):
                continue
            elif _is_opening(delimiter, token, is_last=start < token.i == end - 1):
                pending.append((token.i, _CLOSING_DELIMITERS[delimiter]))
            else:
                return token.i, False
    return (pending[0][0], True) if pending else None


def _is_apostrophe_or_inches(delimiter: str, token: Token) -> bool:
    if delimiter in "'’":
        return _is_attached(token) or bool(token.whitespace_)
    return delimiter == '"' and _is_attached(token) and token.nbor(-1).like_num


def _is_opening(delimiter: str, token: Token, is_last: bool) -> bool:
    """A straight quote is a closing one if it ends a word or the phrase."""
    is_closing_quote = delimiter == '"' and (is_last or _is_attached(token) and token.whitespace_)
    return delimiter in _CLOSING_DELIMITERS and not is_closing_quote


def _is_attached(token: Token) -> bool:
    """Whether `token` follows another token with no whitespace between them."""
    return token.i > 0 and not ((previous := token.nbor(-1)).whitespace_ or previous.is_space)
