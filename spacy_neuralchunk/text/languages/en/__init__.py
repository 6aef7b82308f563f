"""The rules for English."""

from spacy.tokens import Token

from ...normalization import normalize_word
from ..base import CueWords, LanguageRules, split_words
from . import inflection, noun_phrases, term_stop_words, tokenizer_rules

_TITLES = "Capt Cdr Cmdr Col Cpl Det Drs Fr Ft Hon Insp Lt Maj Pres Pvt Reps Sens Sgt Supt"
_SHORT_FORMS = "Art Ch Eq Fig Figs No Nos Sec Tel Vol al approx cf dept ext fig lbs oz pp vol"


def _is_possessive(token: Token) -> bool:
    """CoNLL-2000 starts a chunk at the possessive marker: [the chef] ['s special]."""
    marker, possessor = normalize_word(token.lower_), token.nbor(-1)
    if marker == "'s":
        return possessor.lower_ != "let"
    # In pre-tokenized text every token has a trailing space. An opening quote has none.
    return marker == "'" and possessor.lower_[-1] in "sxz" and bool(token.whitespace_)


ENGLISH = LanguageRules(
    has_weights=True,
    is_possessive=_is_possessive,
    count_quantifier_words=noun_phrases.count_quantifier_words,
    find_compound_head=noun_phrases.find_compound_head,
    find_irregular_lemma=inflection.find_irregular_lemma,
    resolve_contraction=inflection.resolve_contraction,
    contractions=inflection.AMBIGUOUS_CONTRACTIONS,
    remove_number_suffix=inflection.remove_number_suffix,
    generic_modifiers=term_stop_words.MODIFIERS,
    generic_nouns=term_stop_words.NOUNS,
    suffixes=tokenizer_rules.SUFFIXES,
    infixes=tokenizer_rules.INFIXES,
    titles=split_words(_TITLES),
    short_forms=split_words(_SHORT_FORMS),
    cues=CueWords(
        negations=split_words("no not n't n’t nt never hardly barely scarcely"),
        joined_negations=split_words("no"),
        particles=split_words("apart aside forward together away back ahead along around through"),
        contrasts=split_words("but yet"),
        genitives=split_words("of"),
        infinitives=split_words("to"),
        reporting_verbs=split_words(
            "say tell add write note report argue explain ask claim think believe suppose guess "
            "know mean see hope warn insist suggest admit conclude continue declare observe recall "
            "reply predict complain contend announce state seem"
        ),
    ),
)
