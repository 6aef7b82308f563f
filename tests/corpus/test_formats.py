"""Round trips and error messages of the basic corpus formats and tagging schemes."""

import csv
import io
import json

import catalogue
import pytest
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc, DocBin, Span

from spacy_neuralchunk import compat
from spacy_neuralchunk.corpus.docs import save_docs
from spacy_neuralchunk.errors import NeuralChunkError
from spacy_neuralchunk.spans.chunks import Chunk, encode_brackets
from tests.toy import VOCAB, format_spans, get_span_tuples, make_gold_doc

WORDS = [*'IOB#",;-7*猫', "the", "#tbt", "née", "it's", "word"]
PREFIXES = {"IOB1": "IIII", "IOB2": "BIIB", "BIOES": "BIES", "BILOU": "BILU"}
CLEAN = "Anna B-NP\nsaw B-VP\nthe B-NP\ncat I-NP\n. O\n\nIt B-NP\nran B-VP\n"
EXPECTED = [["NP Anna", "VP saw", "NP the cat"], ["NP It", "VP ran"]]


@st.composite
def generate_sentence(draw):
    """Draw (words, spans). The first chunk is unambiguous, like some chunk of any real corpus."""
    words, spans = ["we", "all"], [(0, 2, "NP")]
    for length, label in draw(
        st.lists(
            st.tuples(st.integers(1, 3), st.sampled_from(["NP", "to.city", "a-b", None])),
            max_size=5,
        )
    ):
        if label:
            spans.append((len(words), len(words) + length, label))
        words += draw(st.lists(st.sampled_from(WORDS), min_size=length, max_size=length))
    return words, spans


def encode_tags(words, spans, scheme):
    first, inner, last, single = PREFIXES[scheme.upper()]
    case = str.lower if scheme.islower() else str.upper
    tags = [case("O")] * len(words)
    for start, end, label in spans:
        prefixes = [single] if end - start == 1 else [first, *inner * (end - start - 2), last]
        if scheme.upper() == "IOB1" and start and tags[start - 1][2:] == label:
            prefixes[0] = "B"
        tags[start:end] = [f"{case(prefix)}-{label}" for prefix in prefixes]
    return tags


def make_column_writer(template):
    return lambda corpus: "\n".join(
        "".join(
            template.format(w=w, t=t, i=i) + "\n"
            for i, (w, t) in enumerate(zip(*pair, strict=True), 1)
        )
        for pair in corpus
    )


def make_csv_writer(delimiter, has_ids):
    def format_corpus(corpus):
        writer = csv.writer(buffer := io.StringIO(), delimiter=delimiter, lineterminator="\n")
        writer.writerow(["Sentence #"] * has_ids + ["Word", "Tag"])
        for n, pair in enumerate(corpus):
            writer.writerows([n] * has_ids + list(row) for row in zip(*pair, strict=True))
            writer.writerows([["", ""]] * (not has_ids))
        return buffer.getvalue()

    return format_corpus


WRITERS = {
    "spaces.txt": make_column_writer("{w} {t}"),
    "tabs.conll": make_column_writer("{w}\t{t}"),
    "first.bio": make_column_writer("{t}\t{w}"),
    "wide.txt": make_column_writer("{i} {w} NN _ {t}"),
    "comma.csv": make_csv_writer(",", has_ids=False),
    "ids.csv": make_csv_writer(",", has_ids=True),
    "semicolon.csv": make_csv_writer(";", has_ids=False),
    "sheet.tsv": make_csv_writer("\t", has_ids=True),
    "atis.iob": lambda c: "".join(f"BOS {' '.join(w)} EOS\tO {' '.join(t)} fly\n" for w, t in c),
    "tokens.jsonl": lambda c: "".join(json.dumps({"tokens": w, "tags": t}) + "\n" for w, t in c),
}
FILE_VARIANTS = [
    lambda text: text,
    lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    lambda text: text.replace("\n\n", "\n \t\n\n").rstrip("\n"),
]
corpora = st.lists(generate_sentence(), min_size=1, max_size=4)
schemes = st.sampled_from(["IOB1", "IOB2", "BIOES", "BILOU", "iob1", "iob2", "bioes", "bilou"])


def get_words_and_spans(corpus):
    return [
        ([token.text for token in doc], get_span_tuples(doc, corpus.key)) for doc in corpus.docs
    ]


@pytest.mark.parametrize("name", WRITERS)
@given(corpus=corpora, scheme=schemes, transform=st.sampled_from(FILE_VARIANTS))
def test_tagged_format_round_trips(read_content, name, corpus, scheme, transform):
    text = WRITERS[name]([(words, encode_tags(words, spans, scheme)) for words, spans in corpus])
    assert get_words_and_spans(read_content(transform(text), name)) == corpus


@given(corpus=corpora, scheme=schemes)
def test_parallel_files_round_trip(tmp_path, read_path, corpus, scheme):
    (tmp_path / "seq.in").write_text("\n".join(" ".join(words) for words, _ in corpus), "utf-8")
    (tmp_path / "seq.out").write_text(
        "\n".join(" ".join(encode_tags(*pair, scheme)) for pair in corpus)
    )
    assert get_words_and_spans(read_path(tmp_path)) == corpus
    assert get_words_and_spans(read_path(tmp_path / "seq.in")) == corpus


@given(corpus=corpora, transform=st.sampled_from(FILE_VARIANTS))
def test_bracketed_lines_round_trip(read_content, corpus, transform):
    lines = []
    for words, spans in corpus:
        bracketed = list(words)
        for start, end, label in spans:
            bracketed[start] = f"[{label} {bracketed[start]}"
            bracketed[end - 1] += "]"
        lines.append(" ".join(bracketed) + "\n")
    assert get_words_and_spans(read_content(transform("\n".join(lines)), "a.chunks")) == corpus


@pytest.mark.parametrize("line", ["[NP It fell", "It] fell", "[NP]", "[NP [NP It]]"])
def test_unmatched_bracket_is_reported(read_content, line):
    with pytest.raises(NeuralChunkError, match="a.chunks, line 2: the . at character"):
        read_content(f"[NP It] [VP fell]\n{line}\n", "a.chunks")


@given(corpus=corpora, tool=st.sampled_from(["prodigy", "doccano", "doccano relations"]))
def test_character_spans_round_trip(tmp_path, read_path, corpus, tool):
    records, expected = [], []
    for words, spans in corpus:
        doc = Doc(VOCAB, words=words)
        offsets = [(doc[a:b].start_char, doc[a:b].end_char, label) for a, b, label in spans]
        expected.append(offsets)
        names = ("start", "end") if tool == "prodigy" else ("start_offset", "end_offset")
        objects = [dict(zip((*names, "label"), span, strict=True)) for span in offsets]
        field = {"prodigy": {"spans": objects, "answer": "accept"}, "doccano": {"label": offsets}}
        records.append({"text": doc.text, **field.get(tool, {"entities": objects})})
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    docs = read_path(tmp_path / "a.jsonl").docs
    assert [
        [(s.start_char, s.end_char, s.label_) for s in d.spans["chunks"]] for d in docs
    ] == expected


@given(corpus=corpora, name=st.sampled_from(["chunks", "sc", "ents"]))
def test_doc_bins_round_trip(tmp_path, read_path, corpus, name):
    docs = [Doc(VOCAB, words=words) for words, _ in corpus]
    for doc, (_, spans) in zip(docs, corpus, strict=True):
        group = [Span(doc, *span) for span in spans]
        doc.set_ents(group) if name == "ents" else doc.spans.update({name: group})
    DocBin(docs=docs).to_disk(tmp_path / "a.spacy")
    assert get_words_and_spans(read_path(tmp_path / "a.spacy")) == corpus


trees = st.recursive(
    st.just("w"), lambda inner: st.lists(inner, min_size=1, max_size=3), max_leaves=12
)


@given(tree=st.lists(trees, min_size=1, max_size=4))
def test_bracket_columns_round_trip(tmp_path, read_path, tree):
    def format_tree(node):
        return node if node == "w" else f"[S {' '.join(map(format_tree, node))}]"

    gold = make_gold_doc(format_tree(tree), "clauses")
    cells = encode_brackets([Chunk(*span) for span in get_span_tuples(gold, "clauses")], len(gold))
    (tmp_path / "a").write_text("".join(f"w NN B-NP {cell}\n" for cell in cells))
    assert get_words_and_spans(read_path(tmp_path / "a")) == [
        (["w"] * len(gold), get_span_tuples(gold, "clauses"))
    ]


@pytest.mark.parametrize(
    "text",
    [
        "-DOCSTART- -X- O\n\n" + CLEAN,
        "# newdoc id = 1\n#source\n" + CLEAN.replace("It", "# text = It ran\nIt"),
        CLEAN.replace(" ", "\t").replace("saw\t", "saw  ").replace("cat\t", "cat\t\t"),
        CLEAN.replace("B-", "I-").replace("\n", " \r"),
        "word tag\n" + CLEAN,
        "".join(
            f"r{i},{line.replace(' ', ',') or ','}\n"
            for i, line in enumerate(["word tag", *CLEAN.splitlines()])
        ),
        "sentence,word,tag\n1,Anna,B-NP\n\n1,saw,B-VP\n1,the,B-NP\n1,cat,I-NP\n2,It,B-NP\n2,ran,B-VP",
        "My corpus,\n,\nWord,Tag\n" + CLEAN.replace(" ", ","),
        "sep=;\nToken;Label\n" + CLEAN.replace(" ", ";"),
        "Sentence #,Word,POS,Tag\nSentence: 1,Anna,N,B-NP\n,saw,V,B-VP\n,the,D,B-NP\n,cat,N,I-NP\n"
        ",.,.,O\nSentence: 2,It,P,B-NP\n,ran,V,B-VP\n",
    ],
)
def test_irregular_layout_gives_the_same_spans(read_content, text):
    assert list(map(format_spans, read_content(text).docs)) == EXPECTED


def test_non_english_header_is_detected(read_content):
    rows = [
        f"{1 + (i > 4)};{line.replace(' ', ';')}"
        for i, line in enumerate(CLEAN.replace("\n\n", "\n").splitlines())
    ]
    assert (
        list(map(format_spans, read_content("\n".join(["Satz;Wort;Marke", *rows]), "a.csv").docs))
        == EXPECTED
    )


def test_two_tag_columns_require_the_column_option(read_content):
    text = "Rome NNP B-NP B-LOC\nfell VBD B-VP O\n"
    with pytest.raises(NeuralChunkError, match="columns 3 and 4.*--column 4"):
        read_content(text)
    assert format_spans(read_content(text, column="3").docs[0]) == ["NP Rome", "VP fell"]
    assert format_spans(read_content(text, column="-1").docs[0]) == ["LOC Rome"]


def test_wrong_encoding_is_reported(read_content):
    text = CLEAN.replace("cat", "café")
    with pytest.raises(NeuralChunkError, match="line 4: this is not UTF-8.*--encoding"):
        read_content(text.encode("cp1252"))
    for encoding in ("utf-16", "utf-16-le"):
        with pytest.raises(NeuralChunkError, match="line 1: this is not UTF-8"):
            read_content(text.encode(encoding))
    for encoding in ("cp1252", "utf-16"):
        assert (
            format_spans(read_content(text.encode(encoding), encoding=encoding).docs[0])[2]
            == "NP the café"
        )


@pytest.mark.parametrize(
    "text, message",
    [
        (CLEAN.replace("saw B-VP", "saw"), "line 2: expected 2 columns, found 1"),
        (CLEAN.replace("saw B-VP", "saw VP"), "line 2: 'VP' is not a tag"),
        (CLEAN.replace("saw B-VP", "#saw B_VP"), "line 2: 'B_VP' is not a tag"),
        (CLEAN.replace("Anna B-NP", "Anna"), "line 1: expected 2 columns"),
        ('word,tag\nsay,O\n",O\nhi,B-X\n', "line 3: a quotation mark is not closed"),
        ("word,tag\nsay,O\n,B-X\nhi,B-X\n", "line 3: the word is missing"),
        ("BOS a EOS\tO O O\nBOS a b EOS\tO O O\n", "line 2: there are 2 words but 1 tags"),
        ('{"tokens": ["a"], "tags": ["O"]}\n{"tokens": ', "line 2: not valid JSON"),
        ('{"tokens": ["a"], "tags": [3]}', "line 1: 3 is not a tag"),
        ('{"text": "ab", "spans": [{"start": 1, "end": 9, "label": "X"}]}', "line 1: the span 1-9"),
        ('{"text": "ab", "spans": [{"start": 1}]}', "line 1: the span .* needs a start"),
        ("a (S*\nb (S*\nc *S)\n", "line 1: the bracket .* is never closed"),
        ("a (S*\nb *S)\nc *S)\n", "line 3: .* closes a bracket that is not open"),
        ('{"text": "ab", "answer": "yes"}', "line 1: 'answer' is 'yes'"),
        ("sentence_id,word,tag\n1,,B-X\n", "line 2: expected a word"),
        ("Just a line of prose.\n", "no column holds tags"),
        ("\n\n", "no sentences"),
        pytest.param('{"n": ' + "9" * 5000 + "}", "line 1: a number has too many", id="digits"),
        pytest.param('{"n": ' + "[" * 200_000, "line 1: .* nested too deeply", id="nesting"),
    ],
)
def test_invalid_line_is_reported(read_content, text, message):
    with pytest.raises(NeuralChunkError, match=f"a.txt.*{message}"):
        read_content(text)


def test_skipped_records_and_spans_are_reported(read_content):
    span = {"start": 0, "end": 3, "label": "X"}
    records = [
        {"text": "Tea please", "spans": [span], "answer": "reject"},
        {"text": "Teapot please", "spans": [span], "answer": "accept"},
        {"text": "Nothing here", "answer": "accept"},
        {"text": "Nobody looked"},
        {"text": "Tea please", "spans": [span | {"end": 4}]},
    ]
    corpus = read_content("\n".join(map(json.dumps, records)), "a.jsonl")
    assert [{key: format_spans(doc, key) for key in doc.spans} for doc in corpus.docs] == [
        {"chunks": [], "chunks_unknown": ["- Teapot"]},
        {"chunks": []},
        {},
        {"chunks": ["X Tea"]},
    ]
    notes = " ".join(corpus.notes)
    assert "1 record(s) that were not accepted" in notes and "1 text(s) are not annotated" in notes
    assert "line 2: X 'Tea' is only part of 'Teapot'" in notes


@pytest.mark.parametrize("tag", ["COMMA", ","])
def test_clause_corpus_keeps_pos_tags_and_unescapes_commas(read_content, tag):
    (doc,) = read_content(f"COMMAND NN B-NP (S*\nCOMMA {tag} O *\n1COMMA000 CD B-NP *S)\n").docs
    assert [(t.text, t.tag_) for t in doc] == [("COMMAND", "NN"), (",", ","), ("1,000", "CD")]
    assert get_span_tuples(doc, "clauses") == [(0, 3, "S")] and len(doc.spans["chunks"]) == 2


@pytest.mark.parametrize(
    "name, n_sentences, n_spans",
    [
        ("conll2000/test.txt", 2012, 23852),
        ("atis/atis.test.iob", 893, 2096 + 659 + 82),
        ("conll2001/testb3", 1671, 4856),
        ("mit/restaurant.test.txt", 1521, 3151),
    ],
)
def test_public_corpora_match_the_published_counts(read_path, data, name, n_sentences, n_spans):
    sentences = get_words_and_spans(read_path(data(name)))
    assert (len(sentences), sum(len(spans) for _, spans in sentences)) == (n_sentences, n_spans)


def test_doc_bin_preserves_nesting_under_any_key(tmp_path, read_path, read_content):
    save_docs(read_content("a (S(S*\nb *S)\nc *S)\n", spans_key="trees").docs, tmp_path / "a.spacy")
    assert read_path(tmp_path / "a.spacy", spans_key="trees").nested


def test_save_docs_caches_the_codec_lookup_of_srsly(tmp_path, read_content, monkeypatch):
    """Fails if srsly no longer searches the entry points for every span group."""
    docs, searches = read_content("\n".join([CLEAN] * 10)).docs, []
    monkeypatch.setattr(catalogue.Registry, "get_entry_points", lambda _: searches.append(1) or {})
    DocBin(docs=docs).to_bytes()
    uncached_count = len(searches)
    compat._get_codecs.cache_clear()  # an earlier test may have filled it
    save_docs(docs, tmp_path / "a.spacy")
    assert uncached_count >= len(docs) and len(searches) - uncached_count == 2
