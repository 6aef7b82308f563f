"""The arguments and the negation of verb groups, from given chunks and syntax."""

import pytest
from spacy.tokens import Doc, Span

from spacy_neuralchunk.phrases import verb_groups
from tests.toy import VOCAB

FIELDS = ["subjects", "objects", "agent", "indirect_object", "prepositional_phrases"]
FIELDS += ["complement", "negation", "particle"]

# Each case has a parse, and the fields that are set in each of its groups.
CASES = {
    "conjuncts in one chunk": (
        "[NP Both/CCONJ/preconj/cats cats/NOUN/nsubj/eat ,/PUNCT/punct/cats dogs/NOUN/conj/cats "
        "and/CCONJ/cc/dogs old/ADJ/amod/rats rats/NOUN/conj/dogs] [VP eat/VERB/ROOT/eat] "
        "[NP fish/NOUN/dobj/eat] or/CCONJ/cc/fish [NP an/DET/det/egg egg/NOUN/conj/fish]",
        [{"subjects": ["cats", "dogs", "old rats"], "objects": ["fish", "an egg"]}],
    ),
    "denied conjunct": (
        "[VP Add/VERB/ROOT/Add] [NP tea/NOUN/dobj/Add] but/CCONJ/cc/tea not/PART/neg/milk "
        "[NP milk/NOUN/conj/tea]",
        [{"objects": ["tea"]}],
    ),
    "name with an ampersand": (
        "[NP Ames/PROPN/nsubj/grew &/CCONJ/cc/Ames Co/PROPN/conj/Ames] [VP grew/VERB/ROOT/grew]",
        [{"subjects": ["Ames & Co"]}],
    ),
    "nested of-phrases and a deadline": (
        "[NP Part/NOUN/nsubjpass/cut] [PP of/ADP/prep/Part] [NP lists/NOUN/pobj/of] "
        "[PP of#2/ADP/prep/lists] [NP names/NOUN/pobj/of#2] "
        "[VP was/AUX/auxpass/cut cut/VERB/ROOT/cut] [PP by/ADP/agent/cut] [NP June/PROPN/pobj/by]",
        [{"subjects": ["Part of lists of names"], "prepositional_phrases": ["by June"]}],
    ),
    "of-phrase of the verb": (
        "[NP We/PRON/nsubj/told] [VP told/VERB/ROOT/told] [NP Ann/PROPN/dobj/told] "
        "[PP of/ADP/prep/told] [NP it/PRON/pobj/of]",
        [{"subjects": ["We"], "objects": ["Ann"], "prepositional_phrases": ["of it"]}],
    ),
    "agent": (
        "[NP It/PRON/nsubjpass/sold] [VP was/AUX/auxpass/sold sold/VERB/ROOT/sold] "
        "[PP by/ADP/agent/sold] [NP Ann/PROPN/pobj/by] and/CCONJ/cc/Ann [NP Bo/PROPN/conj/Ann] "
        "[PP in/ADP/prep/sold] [NP Oslo/PROPN/pobj/in]",
        [{"subjects": ["It"], "agent": "Ann and Bo", "prepositional_phrases": ["in Oslo"]}],
    ),
    "agent and coordinated prepositions in Universal Dependencies": (
        "[NP Sons/NOUN/nsubj:pass/paid] [PP of/ADP/case/kings] [NP kings/NOUN/nmod/Sons] "
        "[VP were/AUX/aux:pass/paid paid/VERB/ROOT/paid] [PP by/ADP/case/Ann] "
        "[NP Ann/PROPN/obl:agent/paid] [PP in/ADP/case/Oslo] [NP Oslo/PROPN/obl/paid] "
        "and/CCONJ/cc/sea [PP at/ADP/case/sea] [NP sea/NOUN/conj/Oslo]",
        [
            {
                "subjects": ["Sons of kings"],
                "agent": "Ann",
                "prepositional_phrases": ["in Oslo", "at sea"],
            }
        ],
    ),
    "indirect object": (
        "[VP Give/VERB/ROOT/Give] [NP Ann/PROPN/dative/Give] [NP tea/NOUN/dobj/Give]",
        [{"objects": ["tea"], "indirect_object": "Ann"}],
    ),
    "dative and compound prepositions": (
        "[VP Give/VERB/ROOT/Give] [NP tea/NOUN/dobj/Give] [PP to/ADP/dative/Give] "
        "[NP Ann/PROPN/pobj/to] [PP out/ADP/prep/Give of/ADP/prep/out] [NP pity/NOUN/pobj/of]",
        [{"objects": ["tea"], "prepositional_phrases": ["to Ann", "out of pity"]}],
    ),
    "relative pronoun of coordinated verbs": (
        "[NP Cooks/NOUN/ROOT/Cooks] [NP who/PRON/nsubj/sing] [VP sing/VERB/relcl/Cooks] "
        "and/CCONJ/cc/sing [VP bake/VERB/conj/sing] [NP bread/NOUN/dobj/bake]",
        [{"subjects": ["Cooks"]}, {"subjects": ["Cooks"], "objects": ["bread"]}],
    ),
    "omitted relative pronoun": (
        "[NP Bread/NOUN/ROOT/Bread] [NP we/PRON/nsubj/bake] [VP bake/VERB/relcl/Bread]",
        [{"subjects": ["we"], "objects": ["Bread"]}],
    ),
    "stranded preposition": (
        "[NP Towns/NOUN/ROOT/Towns] [NP we/PRON/nsubj/live] [VP live/VERB/relcl/Towns] "
        "[PP in/ADP/prep/live]",
        [{"subjects": ["we"]}],
    ),
    "speaker that is parsed as an object": (
        '"/PUNCT/punct/warned [VP Run/VERB/ccomp/warned] ,/PUNCT/punct/warned '
        '"/PUNCT/punct/warned [VP warned/VERB/ROOT/warned] [NP Ann/PROPN/dobj/warned]',
        [{}, {"subjects": ["Ann"]}],
    ),
    "object after a quoted apposition": (
        '[NP Films/NOUN/nsubj/won] "/PUNCT/punct/Jaws [NP Jaws/PROPN/appos/Films] '
        ',/PUNCT/punct/Films "/PUNCT/punct/Films [VP won/VERB/ROOT/won] [NP prizes/NOUN/dobj/won]',
        [{"subjects": ["Films"], "objects": ["prizes"]}],
    ),
    "name that is parsed as a second subject": (
        "[NP Staff/NOUN/nsubj/left] [PP at/ADP/prep/Staff] [NP bank/NOUN/pobj/at] "
        "[NP Acme/PROPN/nsubj/left] [VP left/VERB/ROOT/left]",
        [{"subjects": ["Staff"]}],
    ),
    "question phrase that is parsed as a second subject": (
        "[NP What/PRON/nsubj/sold] has/AUX/aux/sold [NP Ann/PROPN/nsubj/sold] "
        "[VP sold/VERB/ROOT/sold]",
        [{"subjects": ["Ann"], "objects": ["What"]}],
    ),
    "participle outside the chunk": (
        "[NP Roads/NOUN/nsubjpass/closed] [VP are/AUX/auxpass/closed] "
        "[ADJP closed/VERB/ROOT/closed]",
        [{"subjects": ["Roads"], "complement": "closed"}],
    ),
    "verb that only the chunker finds": (
        "[NP Court/NOUN/compound/Blocks] [VP Blocks/NOUN/compound/Deal] [NP Deal/NOUN/ROOT/Deal]",
        [{"subjects": ["Court"], "objects": ["Deal"]}],
    ),
    "verb that only the parser finds": (
        "[NP Bank/NOUN/nsubj/Cuts Cuts/NOUN/ROOT/Cuts] [NP Jobs/NOUN/dobj/Cuts]",
        [{"subjects": ["Bank"], "objects": ["Jobs"]}],
    ),
    "particle in a modifier": (
        "[VP Book/VERB/ROOT/Book] [NP one/NUM/nummod/trips off/ADP/prt/Book trips/NOUN/dobj/Book]",
        [{"objects": ["one off trips"]}],
    ),
    "neither and nor before verbs": (
        "[NP We/PRON/nsubj/ate] neither/CCONJ/preconj/ate [VP ate/VERB/ROOT/ate] "
        "nor/CCONJ/cc/ate [VP slept/VERB/conj/ate]",
        [{"subjects": ["We"], "negation": "neither"}, {"subjects": ["We"], "negation": "nor"}],
    ),
    "neither before subjects": (
        "Neither/CCONJ/preconj/Ann [NP Ann/PROPN/nsubj/ate] nor/CCONJ/cc/Ann "
        "[NP Bo/PROPN/conj/Ann] [VP ate/VERB/ROOT/ate]",
        [{"subjects": ["Ann", "Bo"], "negation": "Neither"}],
    ),
    "negation that a disjunction shares": (
        "never/ADV/neg/eat [VP eat/VERB/ROOT/eat] or/CCONJ/cc/eat [VP sleep/VERB/conj/eat] "
        "but/CCONJ/cc/eat [VP sing/VERB/conj/eat]",
        [{"negation": "never"}, {"negation": "never"}, {}],
    ),
}


@pytest.mark.parametrize("parse, expected", CASES.values(), ids=CASES)
def test_group_has_expected_arguments(build_doc, parse, expected):
    groups = [group.to_dict() for group in verb_groups(build_doc(parse, detokenize=True))]
    assert [{name: g[name] for name in FIELDS if g[name]} for g in groups] == expected


def test_subject_keeps_relative_pronoun_and_omits_of_phrase(build_doc):
    doc = build_doc(CASES["relative pronoun of coordinated verbs"][0])
    assert verb_groups(doc)[0].subject.text == "who"
    doc = build_doc(CASES["nested of-phrases and a deadline"][0])
    assert verb_groups(doc)[0].subject.text == "Part"


def test_part_of_hyphenated_word_is_no_particle():
    parse = {"pos": ["VERB", "NOUN", "PUNCT", "ADP"], "deps": ["ROOT", "dobj", "punct", "prt"]}
    doc = Doc(VOCAB, ["Plan", "buy", "-", "outs"], [True, *[False] * 3], heads=[0] * 4, **parse)
    doc.spans["chunks"] = [Span(doc, 0, 1, "VP"), Span(doc, 1, 4, "NP")]
    (group,) = verb_groups(doc)
    assert (group.particle, group.object.text) == (None, "buy-outs")
