"""The targets of the dependency and clause heads, for other tokens than the reference's."""

import numpy as np
from spacy.tokens import Doc, Span
from spacy.training import Example

from spacy_neuralchunk.inference.vocabulary import SyntaxVocabulary
from spacy_neuralchunk.model.tree_targets import build_tree_targets
from spacy_neuralchunk.networks.labels import TreeColumn
from tests.toy import VOCAB

RELATIONS = ["ROOT", "amod", "dep", "dobj", "nsubj"]
VOCABULARY = SyntaxVocabulary(
    ["ADJ ADJ", "NOUN NOUN", "VERB VERB"], {}, ["", "Number=Plur"], RELATIONS
)


def make_reference(words=("cats", "chase", "blue-grey", "mice"), **changes):
    tags = changes.pop("tags", ["NOUN", "VERB", "ADJ", "NOUN"])
    settings = {"heads": [1, 1, 3, 1], "deps": ["nsubj", "ROOT", "amod", "dobj"]}
    morphs = ["Number=Plur" * (tag == "NOUN") for tag in tags]
    doc = Doc(VOCAB, list(words), tags=tags, pos=tags, morphs=morphs, **settings | changes)
    doc.spans["clauses"] = [Span(doc, 0, len(doc), "S")]
    return doc


def build_columns(reference, words=None):
    """Return the targets of the tokens `words` that are not whitespace, by column name."""
    doc = Doc(VOCAB, words) if words else reference
    visible = np.array([token.i for token in doc if not token.is_space])
    targets = build_tree_targets([Example(doc, reference)], VOCABULARY, visible)
    columns = {column.name.lower(): targets[:, column].tolist() for column in TreeColumn}
    return columns | {"relation": [[*RELATIONS, "?"][i] for i in columns["relation"]]}


def test_same_tokens_keep_all_annotation():
    assert build_columns(make_reference()) == {
        "tag": [1, 2, 0, 1],
        "morph": [1, 0, 0, 1],
        "relation": ["nsubj", "ROOT", "amod", "dobj"],
        "head": [1, 0, 1, -2],
        "starts_sentence": [-1, 0, 0, 0],
        "clause_starts": [1, 0, 0, 0],
        "clause_ends": [0, 0, 0, 1],
    }


def test_subtokens_attach_to_last_subtoken():
    columns = build_columns(make_reference(), ["ca", "ts", "chase", "blue-grey", "mi", "ce"])
    assert columns["relation"] == ["dep", "nsubj", "ROOT", "amod", "dep", "dobj"]
    assert columns["head"] == [1, 1, 0, 2, 1, -3]
    assert columns["clause_starts"] == columns["clause_ends"][::-1] == [1, 0, 0, 0, 0, 0]


def test_parts_of_hyphenated_word_are_unknown():
    columns = build_columns(make_reference(), ["cats", "chase", "blue", "-", "grey", "mice"])
    assert columns["tag"] == [1, 2, -1, -1, -1, 1]
    assert columns["relation"] == ["nsubj", "ROOT", "?", "?", "amod", "dobj"]
    assert columns["head"] == [1, 0, 0, 0, 1, -4]


def test_merged_tokens_and_dependents_are_unknown():
    columns = build_columns(make_reference(), ["cats", "chaseblue-grey", "mice"])
    assert (columns["relation"], columns["head"]) == (["?"] * 3, [0] * 3)
    assert columns["tag"] == [1, -1, 1]


def test_head_offsets_skip_whitespace_tokens():
    expected = build_columns(make_reference())
    assert (
        build_columns(make_reference(), ["cats", "\n", "chase", "blue-grey", " ", "mice"])
        == expected
    )
    reference = make_reference(
        ["cats", "chase", "\n", "blue-grey", "mice"],
        tags=["NOUN", "VERB", "SPACE", "ADJ", "NOUN"],
        heads=[1, 1, 1, 4, 1],
        deps=["nsubj", "ROOT", "dep", "amod", "dobj"],
    )
    assert build_columns(reference) == expected


def test_word_with_whitespace_head_has_unknown_arc():
    columns = build_columns(make_reference(["cats", "chase", "grey", "\n"]))
    assert (columns["relation"], columns["head"]) == (["nsubj", "ROOT", "?"], [1, 0, 0])


def test_clause_brackets_skip_whitespace_tokens():
    columns = build_columns(make_reference(["\n", "chase", "grey", "\n"]))
    assert (columns["clause_starts"], columns["clause_ends"]) == ([1, 0], [0, 1])


def test_missing_annotation_is_unknown():
    columns = build_columns(Doc(VOCAB, ["cats", "sleep"]))
    assert columns.pop("head") == [0, 0] and columns.pop("relation") == ["?", "?"]
    assert list(columns.values()) == [[-1, -1]] * 5
