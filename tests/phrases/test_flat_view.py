"""The flat view, from given syntax or given clauses. A `|` marks each expected boundary."""

import re

import numpy as np
import pytest
import spacy

from spacy_neuralchunk.errors import NeuralChunkError
from spacy_neuralchunk.pipeline.flat_view import find_flat_segments
from spacy_neuralchunk.text.sentences import TokenTable
from tests.toy import make_gold_doc

CONSTRUCTIONS = [
    "We/PRON/nsubj/left left/VERB/ROOT/left | because/SCONJ/mark/rained it/PRON/nsubj/rained "
    "rained/VERB/advcl/left ./PUNCT/punct/left",
    "But/CCONJ/cc/book if/SCONJ/mark/go you/PRON/nsubj/go go/VERB/advcl/book "
    ",/PUNCT/punct/book | book/VERB/ROOT/book",
    "I/PRON/nsubj/rang rang/VERB/ccomp/came ,/PUNCT/punct/came | nobody/PRON/nsubj/came "
    "came/VERB/ROOT/came",
    "It/PRON/nsubj/fell fell/VERB/ccomp/say ,/PUNCT/punct/say they/PRON/nsubj/say "
    "say/VERB/ROOT/say",
    "Hot/ADJ/amod/tea tea/NOUN/ROOT/tea | but/CCONJ/cc/tea cold/ADJ/amod/pie pie/NOUN/conj/tea",
    "Hot/ADJ/amod/tea tea/NOUN/ROOT/tea | but/CCONJ/cc/pie cold/ADJ/amod/pie pie/NOUN/conj/tea",
    "small/ADJ/amod/room but/CCONJ/cc/small cosy/ADJ/conj/small room/NOUN/ROOT/room",
    "We/PRON/nsubj/ate ate/VERB/ROOT/ate and/CCONJ/cc/ate paid/VERB/conj/ate",
    "Stay/VERB/ROOT/Stay | in/ADP/prep/Stay case/NOUN/pobj/in he/PRON/nsubj/calls "
    "calls/VERB/acl/case",
    "Stay/VERB/ROOT/Stay | in/ADP/prep/Stay case/NOUN/pobj/in she/PRON/nsubj/calls "
    "calls/VERB/advcl/Stay",
    "It/PRON/nsubj/broke broke/VERB/ccomp/left | we/PRON/nsubj/left left/VERB/ROOT/left",
    "It/PRON/nsubj/broke broke/VERB/ROOT/broke (/PUNCT/punct/broke though/SCONJ/mark/tried "
    "we/PRON/nsubj/tried tried/VERB/advcl/broke )/PUNCT/punct/broke",
    "It/PRON/nsubj/fell fell/VERB/ROOT/fell ;/PUNCT/punct/fell | “/PUNCT/punct/ran "
    "we/PRON/nsubj/ran ran/VERB/parataxis/fell ”/PUNCT/punct/ran",
]
REVIEWS = [
    "The/DET/det/room room/NOUN/nsubj/was that/PRON/dobj/booked we/PRON/nsubj/booked "
    "booked/VERB/relcl/room was/AUX/ROOT/was dirty/ADJ/acomp/was ./PUNCT/punct/was",
    "Looks/VERB/ROOT/Looks great/ADJ/acomp/Looks | but/CCONJ/cc/Looks died/VERB/conj/Looks "
    "in/ADP/prep/died a/DET/det/week week/NOUN/pobj/in ./PUNCT/punct/Looks",
    "The/DET/det/food food/NOUN/nsubj/was was/AUX/ROOT/was good/ADJ/acomp/was ,/PUNCT/punct/was | "
    "and/CCONJ/cc/was the/DET/det/staff staff/NOUN/nsubj/were were/AUX/conj/was "
    "kind/ADJ/acomp/were ./PUNCT/punct/were",
    "It/PRON/nsubj/was was/AUX/ccomp/was#2 cheap/ADJ/acomp/was ;/PUNCT/punct/was#2 | "
    "it/PRON/nsubj/was#2 was#2/AUX/ROOT/was#2 also/ADV/advmod/was#2 loud/ADJ/acomp/was#2 "
    ",/PUNCT/punct/was#2 | so/CCONJ/cc/was#2 we/PRON/nsubj/left left/VERB/conj/was#2 "
    "./PUNCT/punct/left",
    "The/DET/det/pool pool/NOUN/nsubjpass/shut was/AUX/auxpass/shut shut/VERB/ccomp/was#2 "
    ",/PUNCT/punct/was#2 | the/DET/det/gym gym/NOUN/nsubj/was#2 was#2/AUX/ROOT/was#2 "
    "tiny/ADJ/acomp/was#2 ./PUNCT/punct/was#2",
    "We/PRON/nsubj/left left/VERB/ROOT/left early/ADV/advmod/left | because/SCONJ/mark/was "
    "the/DET/det/music music/NOUN/nsubj/was was/AUX/advcl/left loud/ADJ/acomp/was "
    "./PUNCT/punct/left",
    "Although/SCONJ/mark/was it/PRON/nsubj/was was/AUX/advcl/served late/ADJ/acomp/was "
    ",/PUNCT/punct/served | they/PRON/nsubj/served served/VERB/ROOT/served us/PRON/dobj/served "
    "./PUNCT/punct/served",
    "But/CCONJ/cc/book if/SCONJ/mark/go you/PRON/nsubj/go go/VERB/advcl/book ,/PUNCT/punct/book | "
    "book/VERB/ROOT/book ahead/ADV/advmod/book ./PUNCT/punct/book",
    "The/DET/det/soup soup/NOUN/nsubj/tasted ,/PUNCT/punct/tasted | though/SCONJ/mark/was "
    "it/PRON/nsubj/was was/AUX/advcl/tasted cold/ADJ/acomp/was ,/PUNCT/punct/tasted | "
    "tasted/VERB/ROOT/tasted fine/ADJ/acomp/tasted ./PUNCT/punct/tasted",
    "I/PRON/nsubj/liked liked/VERB/ROOT/liked it/PRON/dobj/liked | and/CCONJ/cc/liked "
    "when/SCONJ/advmod/broke it/PRON/nsubj/broke broke/VERB/advcl/sent | they/PRON/nsubj/sent "
    "sent/VERB/conj/liked another/PRON/dobj/sent ./PUNCT/punct/sent",
    "It/PRON/nsubj/works works/VERB/ROOT/works | even/ADV/advmod/when when/SCONJ/advmod/rains "
    "it/PRON/nsubj/rains rains/VERB/advcl/works ./PUNCT/punct/works",
    "We/PRON/nsubj/ate ate/VERB/ROOT/ate | as/ADV/advmod/soon soon/ADV/advmod/ate "
    "as/SCONJ/mark/arrived we/PRON/nsubj/arrived arrived/VERB/advcl/soon ./PUNCT/punct/ate",
    "I/PRON/nsubj/think think/VERB/ROOT/think that/SCONJ/mark/wanted the/DET/det/manager "
    "manager/NOUN/nsubj/wanted wanted/VERB/ccomp/think to/PART/aux/help help/VERB/xcomp/wanted "
    "./PUNCT/punct/think",
    "I/PRON/nsubj/asked asked/VERB/ROOT/asked if/SCONJ/mark/had they/PRON/nsubj/had "
    "had/VERB/ccomp/asked a/DET/det/cot cot/NOUN/dobj/had ./PUNCT/punct/asked",
    "It/PRON/nsubj/was was/AUX/ROOT/was not/PART/neg/was as/ADV/advmod/big big/ADJ/acomp/was "
    "as/SCONJ/mark/hoped we/PRON/nsubj/hoped hoped/VERB/advcl/big ./PUNCT/punct/was",
    "The/DET/det/day day/NOUN/nsubj/was when/SCONJ/advmod/arrived we/PRON/nsubj/arrived "
    "arrived/VERB/relcl/day was/AUX/ROOT/was wet/ADJ/acomp/was ./PUNCT/punct/was",
    "The/DET/det/room room/NOUN/nsubj/was we/PRON/nsubj/got got/VERB/relcl/room "
    "when/SCONJ/advmod/complained we/PRON/nsubj/complained complained/VERB/advcl/got "
    "was/AUX/ROOT/was worse/ADJ/acomp/was ./PUNCT/punct/was",
    "He/PRON/nsubj/said said/VERB/ROOT/said that/SCONJ/mark/was it/PRON/nsubj/was "
    "was/AUX/ccomp/said full/ADJ/acomp/was and/CCONJ/cc/was that/SCONJ/mark/wait "
    "we/PRON/nsubj/wait should/AUX/aux/wait wait/VERB/conj/was ./PUNCT/punct/said",
    "The/DET/det/waiter waiter/NOUN/nsubj/forgot ,/PUNCT/punct/waiter who/PRON/nsubj/was "
    "was/AUX/relcl/waiter slow/ADJ/acomp/was but/CCONJ/cc/slow kind/ADJ/conj/slow "
    ",/PUNCT/punct/waiter forgot/VERB/ROOT/forgot us/PRON/dobj/forgot ./PUNCT/punct/forgot",
    "We/PRON/nsubj/had had/VERB/ROOT/had a/DET/det/room small/ADJ/amod/room but/CCONJ/cc/small "
    "cosy/ADJ/conj/small room/NOUN/dobj/had ./PUNCT/punct/had",
    "We/PRON/nsubj/had had/VERB/ROOT/had nothing/PRON/dobj/had but/SCONJ/prep/nothing "
    "trouble/NOUN/pobj/but ./PUNCT/punct/had",
    "It/PRON/nsubj/is is/AUX/ROOT/is not/PART/preconj/cheap only/ADV/advmod/not "
    "cheap/ADJ/acomp/is but/CCONJ/cc/cheap also/ADV/advmod/but sturdy/ADJ/conj/cheap "
    "./PUNCT/punct/is",
    "We/PRON/nsubj/ordered ordered/VERB/ROOT/ordered fish/NOUN/dobj/ordered and/CCONJ/cc/fish "
    "chips/NOUN/conj/fish and/CCONJ/cc/ordered paid/VERB/conj/ordered in/ADP/prep/paid "
    "cash/NOUN/pobj/in ./PUNCT/punct/ordered",
    "It/PRON/nsubj/broke broke/VERB/ROOT/broke (/PUNCT/punct/broke although/SCONJ/mark/were "
    "we/PRON/nsubj/were were/AUX/advcl/broke careful/ADJ/acomp/were )/PUNCT/punct/broke "
    "./PUNCT/punct/broke",
    "good/ADJ/amod/facilities facilities/NOUN/ROOT/facilities | but/CCONJ/cc/facilities "
    "rude/ADJ/amod/staff staff/NOUN/conj/facilities",
    "Looks/VERB/ROOT/Looks great/ADJ/acomp/Looks | but/CCONJ/cc/Looks died/VERB/conj/Looks "
    "in/ADP/prep/died a/DET/det/week week/NOUN/pobj/in",
    "The/DET/det/food food/NOUN/nsubj/was was/AUX/ROOT/was excellent/ADJ/acomp/was "
    ",/PUNCT/punct/was | but/CCONJ/cc/was the/DET/det/service service/NOUN/nsubj/was#2 "
    "was#2/AUX/conj/was slow/ADJ/acomp/was#2 ./PUNCT/punct/was#2",
    "We/PRON/nsubj/left left/VERB/ROOT/left early/ADV/advmod/left | because/SCONJ/mark/was "
    "the/DET/det/music music/NOUN/nsubj/was was/AUX/advcl/left too/ADV/advmod/loud "
    "loud/ADJ/acomp/was ./PUNCT/punct/left | Never/ADV/neg/again again/ADV/ROOT/again "
    "!/PUNCT/punct/again",
    "If/SCONJ/mark/like you/PRON/nsubj/like like/VERB/advcl/love quiet/ADJ/amod/hotels "
    "hotels/NOUN/dobj/like ,/PUNCT/punct/love | you/PRON/nsubj/love will/AUX/aux/love "
    "love/VERB/ROOT/love this/DET/det/one one/NOUN/dobj/love ./PUNCT/punct/love",
    "I/PRON/nsubj/think think/VERB/ROOT/think that/SCONJ/mark/forgot they/PRON/nsubj/forgot "
    "forgot/VERB/ccomp/think to/PART/aux/clean clean/VERB/xcomp/forgot it/PRON/dobj/clean "
    "./PUNCT/punct/think",
]
FRONTED_ADVERBIAL_IN_COMPLEMENT = (
    "She/PRON/nsubj/said said/VERB/ROOT/said that/SCONJ/mark/cancel if/SCONJ/mark/rains "
    "it/PRON/nsubj/rains rains/VERB/advcl/cancel ,/PUNCT/punct/cancel we/PRON/nsubj/cancel "
    "can/AUX/aux/cancel cancel/VERB/ccomp/said ./PUNCT/punct/said"
)
CASES = [*CONSTRUCTIONS, *REVIEWS, FRONTED_ADVERBIAL_IN_COMPLEMENT]


def strip_annotations(parse):
    return " ".join(re.split("[#/]", item)[0] for item in parse.split())


def format_segments(doc, max_words=None):
    table = TokenTable([doc])
    clauses = [(span.start, span.end) for span in doc.spans.get("clauses", ())]
    starts, ends = np.array(clauses, np.int64).reshape(-1, 2).T
    segments = find_flat_segments(
        table.split_sentences(table.find_sentence_starts()),
        starts,
        ends,
        None,
        max_words,
        ["chunks"],
    )
    return " | ".join(doc[start:end].text for start, end in zip(*segments, strict=True))


@pytest.mark.parametrize("parse", CASES, ids=strip_annotations)
def test_segments_are_self_contained_statements(build_doc, parse):
    doc = build_doc(parse.replace("|", ""))
    assert format_segments(doc) == strip_annotations(parse)


LONG_SENTENCE = (
    "[NP The/DET/det/mayor mayor/NOUN/nsubj/opened] of/ADP/prep/mayor [NP Leeds/PROPN/pobj/of] "
    "[VP opened/VERB/ROOT/opened] [NP a/DET/det/bridge new/ADJ/amod/bridge "
    "steel/NOUN/compound/bridge bridge/NOUN/dobj/opened] ,/PUNCT/punct/bridge "
    "[NP which/PRON/nsubj/links] [VP links/VERB/relcl/bridge] "
    "[NP two/NUM/nummod/parks parks/NOUN/dobj/links] "
    "across/ADP/prep/links [NP the/DET/det/river river/NOUN/pobj/across] ./PUNCT/punct/opened"
)


@pytest.mark.parametrize(
    "max_words, expected",
    [
        (
            16,
            "The mayor of Leeds opened a new steel bridge , "
            "which links two parks across the river .",
        ),
        (
            15,
            "The mayor of Leeds opened a new steel bridge , "
            "| which links two parks across the river .",
        ),
        (
            5,
            "The mayor of Leeds | opened a new steel bridge , "
            "| which links two parks | across the river .",
        ),
    ],
    ids=["fits", "one cut", "three cuts"],
)
def test_long_segment_is_split_at_weakest_attachments(build_doc, max_words, expected):
    assert format_segments(build_doc(LONG_SENTENCE), max_words) == expected


@pytest.mark.parametrize("max_words", [1, 2, 3, 4])
def test_only_a_chunk_exceeds_max_words(build_doc, max_words):
    doc = build_doc(LONG_SENTENCE)
    segments = format_segments(doc, max_words).split(" | ")
    chunks = [chunk.text for chunk in doc.spans["chunks"]]
    assert " ".join(segments) == doc[:].text
    assert all(any(chunk in segment for segment in segments) for chunk in chunks)
    texts = [segment.rstrip(" ,.") for segment in segments]
    assert all(len(text.split()) <= max_words or text in chunks for text in texts)


def test_max_words_setting_limits_segments(toy_pair):
    nlp = spacy.load(toy_pair, config={"components.clause_finder.max_words": 3})
    doc = nlp("the farmer saw the cat near some birds")
    starts = {segment.start for segment in doc.spans["clauses_flat"]}
    assert max(map(len, doc.spans["clauses_flat"])) <= 3
    assert starts <= {chunk.start for chunk in doc.spans["chunks"]}
    with pytest.raises(NeuralChunkError, match="max_words must be at least 1"):
        spacy.blank("en").add_pipe("clause_finder", config={"max_words": 0})


def test_without_syntax_segments_end_at_separators_between_clauses():
    doc = make_gold_doc("[S [S un but magnifique] , [S il gagne] , hier .]", "clauses")
    assert format_segments(doc) == "un but magnifique , | il gagne , hier ."


def test_english_cue_words_are_ignored_in_other_languages():
    doc = make_gold_doc("[S Il a marqué un but magnifique .]", "clauses", spacy.blank("fr").vocab)
    assert format_segments(doc) == "Il a marqué un but magnifique ."
