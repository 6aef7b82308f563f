"""Chunks derived from dependency trees, and pipelines trained on a treebank or a parser."""

import itertools
import json

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st
from spacy.language import Language
from spacy.tokens import Doc
from thinc.api import fix_random_seed

from spacy_neuralchunk.corpus.reading import read_corpus
from spacy_neuralchunk.dependency_rules.chunks import derive_chunks
from spacy_neuralchunk.phrases import key_phrases, verb_groups
from spacy_neuralchunk.training.readers import ExampleReader
from tests.toy import GERMAN_TREEBANK, VOCAB, format_spans, get_span_tuples, make_parsed_doc

SENTENCES = {
    "adjectives after the noun": "[NP la/DET/det/liste liste/NOUN/ROOT/liste très/ADV/advmod/longue"
    " longue/ADJ/amod/liste] [ADJP relative/ADJ/amod/liste] [PP aux/ADP/case/prix]"
    " [NP prix/NOUN/obl/relative]",
    "a postposition": "[NP köyün/NOUN/nmod:poss/suyu suyu/NOUN/obl/geldi] [PP için/ADP/case/suyu]"
    " [VP geldi/VERB/ROOT/geldi]",
    "a separable verb": "[NP er/PRON/nsubj/ruft] [VP ruft/VERB/ROOT/ruft] [NP sie/PRON/obj/ruft]"
    " nicht/PART/advmod/ruft [PRT an/ADP/compound:prt/ruft]",
    "a separated auxiliary": "[VP hat/AUX/aux/gesehen] [NP er/PRON/nsubj/gesehen]"
    " [ADVP oft/ADV/advmod/gesehen] [VP gesehen/VERB/ROOT/gesehen]",
    "a chain of verbs": "[VP has/AUX/aux/tried often/ADV/advmod/tried tried/VERB/ROOT/tried"
    " to/PART/mark/go go/VERB/xcomp/tried] [ADVP there/ADV/advmod/go]",
    "a copula": "[SBAR if/SCONJ/mark/good] [NP it/PRON/nsubj/good] [VP has/AUX/aux/good"
    " been/AUX/cop/good] [ADJP very/ADV/advmod/good good/ADJ/ROOT/good]",
    "a name": "[NP Rui/PROPN/ROOT/Rui de/ADP/case/Sá Sá/PROPN/flat:name/Rui] e/CCONJ/cc/Ana"
    " [NP Ana/PROPN/conj/Rui]",
    "a possessive": "[NP the/DET/det/chef chef/NOUN/nmod:poss/pan] [NP 's/PART/case/chef"
    " big/ADJ/amod/pan ,/PUNCT/punct/red red/ADJ/conj/big pan/NOUN/ROOT/pan]",
    "a comma": "[NP Rui/PROPN/ROOT/Rui] ,/PUNCT/punct/feliz [ADJP feliz/ADJ/amod/Rui]",
}


@pytest.mark.parametrize("parse", SENTENCES.values(), ids=SENTENCES)
def test_chunks_follow_the_documented_conventions(parse):
    doc = make_parsed_doc(parse)
    assert derive_chunks([doc, doc]) == [get_span_tuples(doc)] * 2


RELATIONS = "amod aux cop case cc conj flat advmod xcomp mark nmod:poss punct"
WORDS = st.tuples(
    st.sampled_from(["a", ",", "-", "("]),
    st.sampled_from(["NOUN", "VERB", "AUX", "ADJ", "ADV", "PART", "PUNCT"]),
    st.sampled_from(RELATIONS.split()),
    st.integers(0, 11),
)


@given(st.lists(st.lists(WORDS, min_size=1, max_size=12), min_size=1, max_size=4))
def test_chunks_are_disjoint_and_batch_invariant(sentences):
    docs = []
    for words, pos, deps, heads in (map(list, zip(*rows, strict=True)) for rows in sentences):
        heads = [
            head % (i + 1) if i % 2 else min(i + 1, len(heads) - 1) for i, head in enumerate(heads)
        ]
        docs.append(Doc(VOCAB, words, [False] * len(words), pos=pos, deps=deps, heads=heads))
    for doc, chunks in zip(docs, derive_chunks(docs), strict=True):
        boundaries = [0, *(index for chunk in chunks for index in chunk[:2]), len(doc)]
        assert boundaries == sorted(boundaries) and [chunks] == derive_chunks([doc])


def format_conllu(sentences):
    """Each of `sentences` is a list of (form, POS, head, relation, features, MISC)."""
    return "".join(
        "".join(
            f"{i}\t{form}\t{form}\t{pos}\t_\t{features}\t{head}\t{relation}\t_\t{misc}\n"
            for i, (form, pos, head, relation, features, misc) in enumerate(rows, 1)
        )
        + "\n"
        for rows in sentences
    )


def generate_sentences(nouns, verbs, article, negative_article, negation, misc="_"):
    for subject, verb, object_ in itertools.product(nouns, verbs, nouns):
        yield [
            (article, "DET", 2, "det", "_", misc),
            (subject, "NOUN", 4, "nsubj", "_", misc),
            (negation, "ADV", 4, "advmod", "Polarity=Neg", misc),
            (verb, "VERB", 0, "root", "_", misc),
            (negative_article, "DET", 6, "det", "PronType=Neg", misc),
            (object_, "NOUN", 4, "obj", "_", misc),
        ]


PORTUGUESE = (["gato", "cão", "rato", "lobo"], ["viu", "comeu", "quer"], "o", "nenhum", "não")
CHINESE = (
    ["学生", "老师", "医生", "朋友"],
    ["喜欢", "认识", "帮助"],
    "这个",
    "任何",
    "不",
    "SpaceAfter=No",
)


@pytest.mark.parametrize(
    "lang, words, text, phrases, group",
    [
        ("pt", PORTUGUESE, "o lobo não viu nenhum gato", ["lobo", "nenhum gato"], "não viu"),
        ("zh", CHINESE, "这个老师不认识任何学生", ["老师", "任何学生"], "不认识"),
    ],
    ids=["pt", "zh"],
)
def test_treebank_trains_pipeline_for_raw_text(cli, tmp_path, lang, words, text, phrases, group):
    path, output = tmp_path / f"{lang}_toy-ud-train.conllu", tmp_path / "out"
    path.write_text(format_conllu(generate_sentences(*words)), "utf-8")
    cli("train", path, output).assert_refused(f"Add --lang {lang}")
    assert cli("train", path, output, "--lang", lang, "--steps", 80).status == 0
    doc = spacy.load(output / "model-best")(text)
    subject, object_ = (chunk.text for chunk in doc.noun_chunks)
    assert [phrase.text for phrase in key_phrases(doc)] == phrases
    (verb_group,) = verb_groups(doc)
    assert (verb_group.text, verb_group.negation.text) == (group, words[4])
    assert (verb_group.subject.text, verb_group.object.text) == (subject, object_)
    assert {doc[0].pos_, doc[-1].pos_} == {"DET", "NOUN"}
    report = cli("evaluate", path, "--model", output / "model-best", "--json")
    assert json.loads(report.out)["f1"] > 95


def test_augmentation_keeps_parse_and_favors_typos_in_rare_words(tmp_path):
    rare = generate_sentences(["urso"], ["ama"], *PORTUGUESE[2:])
    (path := tmp_path / "a.conllu").write_text(
        format_conllu([*generate_sentences(*PORTUGUESE), *rare]), "utf-8"
    )
    fix_random_seed(0)
    reader = ExampleReader(path, typos=1.0, lower_case=0.5, headline_case=1.0)
    docs = [example.reference for example in reader(spacy.blank("pt"))]
    assert {tuple((token.dep_, token.head.i) for token in doc[2:5]) for doc in docs} == {
        (("advmod", 3), ("ROOT", 3), ("det", 5))
    }
    is_misspelled = [doc[3].lower_ != doc[3].lemma_ for doc in docs]
    assert is_misspelled[-1] and sum(is_misspelled) < len(docs) / 4


def test_column_selects_entities_or_derived_chunks(tmp_path):
    (path := tmp_path / "a.conllu").write_text(GERMAN_TREEBANK)
    for column, spans in (
        ("ents", ["PER Zoe", "LOC Harz"]),
        ("10", ["PER Zoe", "LOC Harz"]),
        ("tree", ["NP Zoe", "VP sitzt", "PP im", "NP Harz"]),
    ):
        assert format_spans(read_corpus(path, spacy.blank("de"), column=column).docs[0]) == spans


def test_multiword_token_is_split_as_by_the_tokenizer(tmp_path):
    rows = [("it", "PRON", 3, "nsubj"), ("'s", "AUX", 3, "cop"), ("new", "ADJ", 0, "root")]
    text = "1-2\tit's" + "\t_" * 8 + "\n" + format_conllu([[(*row, "_", "_") for row in rows]])
    (path := tmp_path / "a.conllu").write_text(text)
    (doc,) = read_corpus(path, spacy.blank("en")).docs
    assert (doc.text, format_spans(doc)) == ("it's new", ["NP it", "VP 's", "ADJP new"])


def test_non_universal_relations_are_rejected(cli, tmp_path):
    text = (
        format_conllu(generate_sentences(*PORTUGUESE))
        .replace("\tdet\t", "\tnk\t")
        .replace("nsubj", "sb")
    )
    (path := tmp_path / "a.conllu").write_text(text, "utf-8")
    cli("check", path).assert_refused("Universal Dependencies")


@Language.component("toy_parser")
def apply_toy_parse(doc):
    for token, (_, pos, head, relation, features, _) in zip(
        doc, next(generate_sentences(*PORTUGUESE)), strict=True
    ):
        token.pos_, token.tag_, token.dep_ = pos, pos, relation if head else "ROOT"
        token.head = doc[head - 1] if head else token
        token.set_morph(features)
    return doc


def test_parser_teacher_uses_the_same_rules(cli, tmp_path):
    teacher = spacy.blank("pt")
    teacher.add_pipe("toy_parser")
    teacher.to_disk(tmp_path / "teacher")
    (tmp_path / "gold.conllu").write_text(format_conllu(generate_sentences(*PORTUGUESE)), "utf-8")
    others = generate_sentences(["boi", "pato", "urso"], ["ama", "tem"], "um", "nenhum", "nunca")
    lines = [" ".join(row[0] for row in rows) for rows in others]
    (tmp_path / "text.txt").write_text("\n".join(lines), "utf-8")
    paths = (tmp_path / name for name in ("teacher", "gold.conllu", "text.txt", "out"))
    result = cli("distill", *paths, "--lang", "pt", "--steps", 60)
    assert result.status == 0 and "The teacher scores F1 100.00" in result.err
    doc = spacy.load(tmp_path / "out/model-best")("um urso nunca ama nenhum pato")
    assert [chunk.text for chunk in doc.noun_chunks] == ["um urso", "nenhum pato"]
    assert [group.negation.text for group in verb_groups(doc)] == ["nunca"]
