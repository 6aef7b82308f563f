"""The scripts that build the gold corpus, the clause teacher and the imported labels."""

import lzma

import pytest
import spacy
from spacy.tokens import Doc

from scripts import import_labels, join_corpora, train_teacher
from spacy_neuralchunk.corpus.docs import load_docs
from spacy_neuralchunk.dependency_rules.trees import PARSE_ATTRIBUTES

pytest.importorskip("en_core_web_sm")

# Each token is a word, its chunk tag and its clause brackets.
SENTENCES = [
    "Tom|B-NP|(S* sold|B-VP|* well-known|B-NP|* books|I-NP|* .|O|*S)",
    "``|O|(S* Anna|B-NP|(S* left|B-VP|*S) ''|O|* he|B-NP|* said|B-VP|* .|O|*S)",
    "Mice|B-NP|(S* -LRB-|O|* 1\\/2|B-NP|* -RRB-|O|* ran|B-VP|* .|O|*S)",
]
LABELLED_LINES = [
    "a\tThere is it\tThere is it\tB-NP B-VP B-NP\tEX VBZ PRP\t1 0 -1\texpl ROOT dobj",
    "a\tIt got\tIt got\tB-NP B-VP\tPRP VBD\t1 0\tnsubj ROOT",
    "a\tTa, let's go\tTa , let 's go\tO O B-VP B-NP B-VP\tUH , VB PRP VB\t2 1 0 1 -2\t"
    "intj punct ROOT nsubj ccomp",
]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    directory = tmp_path_factory.mktemp("corpus")
    rows = [[token.split("|") for token in sentence.split()] for sentence in SENTENCES]
    paths = directory / "chunks.txt", directory / "clauses.txt"
    for path, template in zip(paths, ["{} NN {}\n", "{} NN {} {}\n"], strict=True):
        path.write_text("\n".join("".join(template.format(*t) for t in row) for row in rows))
    join_corpora.main(*paths, directory, parser="en_core_web_sm", dev_size=1)
    return directory


def read_docs(path):
    return load_docs(path, spacy.blank("en").vocab)


def test_dev_set_is_the_last_sentences_and_is_parsed_without_escapes(corpus):
    (doc,) = read_docs(corpus / "dev.spacy")
    assert [token.text for token in doc[:4]] == ["Mice", "-LRB-", "1\\/2", "-RRB-"]
    assert [token.lemma_ for token in doc[1:4]] == ["(", "1/2", ")"]
    assert [token.tag_ for token in doc[1:4]] == ["-LRB-", "CD", "-RRB-"]
    assert [token.dep_ for token in doc].count("ROOT") == 1


def test_both_tokenizations_have_the_same_spans(corpus):
    merged, split = (read_docs(corpus / name / "train.spacy")[0] for name in ("", "retokenized"))
    assert (len(merged), len(split)) == (5, 7)
    assert merged[2].head.text == split[4].head.text == "books"
    for doc in merged, split:
        assert [span.text for span in doc.spans["chunks"]] == ["Tom", "sold", "well-known books"]
        assert [len(span) for span in doc.spans["clauses"]] == [len(doc)]
        assert str(doc[-2].morph) == "Number=Plur"


def test_attach_extra_roots_keeps_the_largest_tree():
    vocab = spacy.blank("en").vocab
    doc = Doc(vocab, ["Oh", "Tom", "left"], heads=[0, 2, 2], deps=["ROOT", "nsubj", "ROOT"])
    join_corpora.attach_extra_roots(doc)
    assert [token.head.i for token in doc] == [2, 2, 2]
    assert len(list(doc.sents)) == 1


def test_imported_labels_have_clauses_and_match_the_rules(corpus, tmp_path, monkeypatch):
    monkeypatch.setitem(train_teacher.STEPS, "clause_finder", 2)
    train_teacher.main(corpus, tmp_path / "teacher", clauses_only=True)
    (tmp_path / "a.tsv.xz").write_bytes(lzma.compress("\n".join(LABELLED_LINES).encode()))
    import_labels.main(tmp_path, tmp_path / "labelled", tmp_path / "teacher")

    nlp = spacy.load("en_core_web_sm", enable=["attribute_ruler", "lemmatizer"])
    (doc,) = load_docs(tmp_path / "labelled/train/000000.spacy", nlp.vocab)
    assert set(doc.spans) == {"chunks", "clauses"}
    for sentence in doc.sents:
        imported = sentence.as_doc()
        expected = Doc(nlp.vocab, [token.text for token in sentence])
        expected.from_array(["TAG", "HEAD", "DEP"], imported.to_array(["TAG", "HEAD", "DEP"]))
        assert (
            nlp(expected).to_array(PARSE_ATTRIBUTES) == imported.to_array(PARSE_ATTRIBUTES)
        ).all()
