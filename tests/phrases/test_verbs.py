"""Verb groups, from given chunks and syntax."""

import json

import pytest

from spacy_neuralchunk.phrases import key_phrases, verb_groups

COORDINATED_VERBS = (
    "[NP The/DET/det/head head/NOUN/nsubj/fired] [PP of/ADP/prep/head] [NP it/PRON/pobj/of] "
    "[VP fired/VERB/ROOT/fired] [NP two/NUM/nummod/cooks cooks/NOUN/dobj/fired] "
    "and/CCONJ/cc/fired [VP was/AUX/auxpass/sued sued/VERB/conj/fired]"
)


@pytest.mark.parametrize(
    "parse, expected",
    [
        (COORDINATED_VERBS, ["The head | fired | two cooks", "The head | was sued | None"]),
        (  # spaCy's English relations, in which the copula is the head
            "[NP Soup/NOUN/nsubj/was] [VP was/AUX/ROOT/was] not/PART/neg/was "
            "[ADJP very/ADV/advmod/good good/ADJ/acomp/was]",
            ["Soup | was not | very good"],
        ),
        (  # Universal Dependencies, in which the complement is the head
            "[NP Soup/NOUN/nsubj/good] [VP was/AUX/cop/good] "
            "[ADJP not/PART/advmod/good good/ADJ/ROOT/good]",
            ["Soup | was not | good"],
        ),
        (
            "[NP It/PRON/nsubj/is] [VP is/AUX/ROOT/is] "
            "[ADVP no/ADV/neg/longer longer/ADV/advmod/is] [ADJP new/ADJ/acomp/is]",
            ["It | is no longer | new"],
        ),
        (
            "[ADVP Why/ADV/advmod/go] [VP did/AUX/aux/go n't/PART/neg/go] [NP it/PRON/nsubj/go] "
            "[VP go/VERB/ROOT/go] [PRT through/ADP/prt/go]",
            ["it | did n't go through | None"],
        ),
        (
            "[NP Tom/PROPN/poss/son] [NP 's/PART/case/Tom son/NOUN/nsubj/laid] "
            "[VP laid/VERB/ROOT/laid] [NP it/PRON/dobj/laid] [ADVP aside/ADV/advmod/laid]",
            ["Tom 's son | laid aside | it"],
        ),
    ],
)
def test_groups_have_subject_and_object_or_complement(build_doc, parse, expected):
    groups = verb_groups(build_doc(parse))
    assert [f"{g.subject} | {g.text} | {g.object or g.complement}" for g in groups] == expected


@pytest.mark.parametrize(
    "parse, expected",
    [
        (
            "[NP It/PRON/nsubj/was] [VP was/AUX/ROOT/was] n't/PART/neg/was "
            "[ADJP good/ADJ/acomp/was]",
            ["was n't"],
        ),
        (
            "[ADVP Why/ADV/advmod/go] did/AUX/aux/go n't/PART/neg/go [NP it/PRON/nsubj/go] "
            "[VP go/VERB/ROOT/go] [PRT through/ADP/prt/go] ?/PUNCT/punct/go",
            ["did n't go through"],
        ),
        (
            "[ADVP Why/ADV/advmod/go] [VP did/AUX/aux/go n't/PART/neg/go] [NP it/PRON/nsubj/go] "
            "[VP go/VERB/ROOT/go] [PP through/ADP/prt/go] ?/PUNCT/punct/go",
            ["did n't go through"],
        ),
        (
            "[NP What/PRON/dobj/cooked] [VP has/AUX/aux/cooked] "
            "[NP the/DET/det/chef chef/NOUN/poss/son] [NP 's/PART/case/chef son/NOUN/nsubj/cooked] "
            "[ADVP really/ADV/advmod/cooked] [VP cooked/VERB/ROOT/cooked] ?/PUNCT/punct/cooked",
            ["has cooked"],
        ),
        (
            "[NP We/PRON/nsubj/turned] [ADVP never/ADV/neg/turned] [VP turned/VERB/ROOT/turned] "
            "[NP it/PRON/dobj/turned] [PRT off/ADP/prt/turned]",
            ["never turned off"],
        ),
        (
            "[NP We/PRON/nsubj/went] [VP went/VERB/ROOT/went] [PP through/ADP/prep/went] "
            "[NP the/DET/det/gate gate/NOUN/pobj/through]",
            ["went"],
        ),
        (
            "[NP The/DET/det/trouble trouble/NOUN/nsubj/is] [VP is/AUX/ROOT/is] "
            "[NP it/PRON/nsubj/leaks] [VP leaks/VERB/ccomp/is]",
            ["is", "leaks"],
        ),
        (
            "[VP Is/AUX/ROOT/Is] [NP the/DET/det/room room/NOUN/nsubj/Is] "
            "[ADJP clean/ADJ/acomp/Is] ?/PUNCT/punct/Is",
            ["Is"],
        ),
        (
            "[VP Is/AUX/ROOT/Is] [NP it/PRON/nsubj/Is] not/PART/neg/Is [ADJP clean/ADJ/acomp/Is] "
            "?/PUNCT/punct/Is",
            ["Is not"],
        ),
    ],
)
def test_group_text_includes_function_words_outside_the_chunk(build_doc, parse, expected):
    assert [group.text for group in verb_groups(build_doc(parse))] == expected


def test_question_group_has_function_words_and_original_spacing(build_doc):
    parse = (
        "[ADVP Why/ADV/advmod/go] did/AUX/aux/go n't/PART/neg/go [NP it/PRON/nsubj/go] "
        "[VP go/VERB/ROOT/go] [PRT through/ADP/prt/go] ?/PUNCT/punct/go"
    )
    (group,) = verb_groups(build_doc(parse, detokenize=True))
    parts = group.auxiliary, group.negation, group.verb, group.particle
    assert [token.text for token in parts] == ["did", "n't", "go", "through"]
    assert group.text == "didn't go through"


def test_group_lists_verbs_and_voice(build_doc):
    doc = build_doc(
        "[NP He/PRON/nsubj/denied] [VP has/AUX/aux/denied denied/VERB/ROOT/denied "
        "paying/VERB/xcomp/denied] [NP them/PRON/dobj/paying]"
    )
    (group,) = verb_groups(doc)
    assert json.loads(json.dumps(group.to_dict())) == {
        "text": "has denied paying",
        "start": 3,
        "end": 20,
        "verb": "paying",
        "verbs": ["denied", "paying"],
        "negation": None,
        "particle": None,
        "auxiliary": None,
        "subject": "He",
        "object": "them",
        "complement": None,
        "agent": None,
        "indirect_object": None,
        "subjects": ["He"],
        "objects": ["them"],
        "prepositional_phrases": [],
        "is_passive": False,
    }
    assert [group.is_passive for group in verb_groups(build_doc(COORDINATED_VERBS))] == [
        False,
        True,
    ]


def test_span_argument_restricts_the_results(build_doc):
    doc = build_doc(COORDINATED_VERBS)
    assert [group.text for group in verb_groups(doc[4:7])] == ["fired"]
    assert [phrase.text for phrase in key_phrases(doc[4:])] == ["two cooks"]
    assert key_phrases(doc[0:1]) == key_phrases(doc[0:0]) == []
