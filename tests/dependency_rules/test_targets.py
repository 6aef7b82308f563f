"""Training labels that include a parse, and a clause finder that reads one."""

import lzma

import pytest
import spacy
from spacy.tokens import Doc, Span

from benchmarks.conllu import read_paragraphs
from scripts import import_labels
from spacy_neuralchunk.corpus.docs import load_docs
from spacy_neuralchunk.errors import NeuralChunkError
from spacy_neuralchunk.tasks.clauses.input_tags import get_tags
from spacy_neuralchunk.training.augmentation.variation import make_example
from spacy_neuralchunk.training.distillation.sentence_stream import Sentence
from spacy_neuralchunk.training.distillation.teacher import Teacher
from tests.toy import (
    VOCAB,
    format_spans,
    make_phrase_examples,
    make_pipeline,
    save_examples,
    update_pipeline,
)

PARSE_TAGS = ["dep", "subtrees_opening", "subtrees_closing", "subtrees_around"]


def make_reported_speech_doc(inner_verb_tag="VBD"):
    inner_relation = "nsubj" if inner_verb_tag == "VBD" else "det"
    return Doc(
        VOCAB,
        words=["Tom", "said", ",", "Anna", "left", "."],
        tags=["NNP", "VBD", ",", "NNP", inner_verb_tag, "."],
        heads=[1, 1, 4, 4, 1, 1],
        deps=["nsubj", "ROOT", "punct", inner_relation, "ccomp", "punct"],
    )


def test_subtree_tags_exclude_boundary_punctuation():
    opening, closing, around = (
        [tag.split()[1] for tag in get_tags(make_reported_speech_doc(), name)]
        for name in PARSE_TAGS[1:]
    )
    assert opening == ["1ROOT+", "0", "0", "1ccomp+", "0", "0"]
    assert closing == ["0", "0", "0", "0", "2ccomp+", "0"]
    assert around == ["1", "1", "1", "2", "2", "0"]


def test_clause_finder_distinguishes_equal_texts_by_parse():
    nested, single = make_reported_speech_doc(), make_reported_speech_doc("NN")
    nested.spans["clauses"] = [Span(nested, 0, 6, "S"), Span(nested, 3, 5, "S")]
    single.spans["clauses"] = [Span(single, 0, 6, "S")]
    model = {"@architectures": "spacy_neuralchunk.ClauseScorer.v1", "given": PARSE_TAGS}
    nlp = make_pipeline("clause_finder", model=model | {"side_tasks": []})
    examples = [make_example(doc, PARSE_TAGS) for doc in (nested, single)]
    nlp.initialize(lambda: examples)
    update_pipeline(nlp, examples, steps=60, rate=0.002)
    assert [
        len(nlp(doc).spans["clauses"])
        for doc in (make_reported_speech_doc(), make_reported_speech_doc("NN"))
    ] == [2, 1]
    with pytest.raises(NeuralChunkError, match="reads the dependency parse"):
        nlp("Tom said so.")


def test_curated_transformer_teacher_runs_in_int8_and_keeps_the_parse(tmp_path):
    pytest.importorskip("spacy_curated_transformers")
    from curated_tokenizers import ByteBPEProcessor

    from spacy_neuralchunk.training.distillation.quantization import Int8Linear
    from spacy_neuralchunk.training.transformers import (
        average_piece_embeddings,
        iterate_transformers,
    )

    pieces = ["<s>", "<pad>", "</s>", "<unk>", *"ĠTomant"]
    model = {
        "@architectures": "spacy-curated-transformers.RobertaTransformer.v1",
        "piece_encoder": {"@architectures": "spacy-curated-transformers.ByteBpeEncoder.v1"},
        "with_spans": {"@architectures": "spacy-curated-transformers.WithStridedSpans.v1"},
        "vocab_size": len(pieces),
        "hidden_width": 24,
        "intermediate_width": 24,
        "num_hidden_layers": 1,
    }
    nlp = spacy.blank("en")
    encoder = nlp.add_pipe("curated_transformer", config={"model": model}).model
    vocabulary = ByteBPEProcessor({piece: i for i, piece in enumerate(pieces)}, [])
    encoder.get_ref("piece_encoder").attrs["byte_bpe_processor"] = vocabulary
    attributes = {"TAG": "NNP", "POS": "PROPN", "LEMMA": "tom", "DEP": "ROOT"}
    nlp.add_pipe("attribute_ruler").add([[{"ORTH": "Tom"}]], attributes)
    nlp.to_disk(tmp_path)

    sentences = [Sentence(["Tom"], [False], "")]
    teacher = Teacher(str(tmp_path), "chunks", sentences, nested=False, on_cpu=True)
    ((token,),) = teacher.label_sentences(sentences)
    assert [token.tag_, token.pos_, token.lemma_, token.dep_] == list(attributes.values())
    (transformer,) = iterate_transformers(teacher.nlp)
    assert any(isinstance(layer, Int8Linear) for layer in transformer.module.modules())
    expected = transformer.embedding.weight[[pieces.index(piece) for piece in "ĠtoĠTo"]].mean(0)
    assert average_piece_embeddings(transformer, ["to"])[0].allclose(expected, atol=1e-6)


def test_imported_labels_train_a_student(cli, toy, tmp_path):
    pytest.importorskip("en_core_web_sm")
    lines = [
        "a\tLet's go.\tLet 's go .\tB-VP B-NP B-VP O\t"
        "VB PRP VB .\t0 1 -2 -3\tROOT nsubj ccomp punct",
        "wikinews\tRun\tRun\tB-VP\tVB\t0\tROOT",
        "b\tMice ran\tMice ran\tB-NP B-VP\tNNS VBD\t1 0\tnsubj ROOT",
    ]
    (tmp_path / "a.tsv.xz").write_bytes(lzma.compress("\n".join(lines).encode()))
    import_labels.main(tmp_path, directory := tmp_path / "labelled")
    (doc,) = load_docs(directory / "train/000000.spacy", VOCAB)
    assert [sentence.text for sentence in doc.sents] == ["Let's go.", "Mice ran"]
    assert [token.lemma_ for token in doc] == ["let", "us", "go", ".", "mouse", "run"]
    assert [token.head.i for token in doc] == [0, 2, 0, 0, 5, 5]
    assert format_spans(doc)[-2:] == ["NP Mice", "VP ran"]
    with pytest.raises(SystemExit, match="not empty"):
        import_labels.main(tmp_path, directory)

    toy.to_disk(tmp_path / "teacher")
    (tmp_path / "text.txt").write_text("Tom saw Anna.")
    gold = save_examples(make_phrase_examples(4), tmp_path / "gold.spacy")
    inputs = tmp_path / "teacher", gold, tmp_path / "text.txt", tmp_path / "out"
    result = cli("distill", *inputs, "--labelled", directory, "--steps", "1")
    assert result.status == 0 and "4 words are labelled" in result.err


def test_read_paragraphs_returns_character_offsets(tmp_path):
    rows = """# newpar
1 Go _ VERB VB _ 0 root _ SpaceAfter=No
2 ! _ PUNCT . _ 1 punct _ _

1-2 We'll _ _ _ _ _ _ _ _
1 We _ PRON PRP _ 3 nsubj 3:nsubj|4:nsubj _
2 'll _ AUX MD _ 3 aux _ _
3 come _ VERB VB _ 0 root _ _
4 see _ VERB VB _ 3 conj _ _

# newpar
1 Yes _ INTJ UH _ 0 root _ _
"""
    (tmp_path / "a.conllu").write_text(rows.replace(" ", "\t").replace("#\t", "# "))
    first, second = read_paragraphs(tmp_path / "a.conllu")
    assert (first.text, second.text) == ("Go! We'll come see", "Yes")
    assert first.sentence_starts == [0, 4] and first.tags[6, 9] == "MD"
    assert first.links == {("nsubj", 10, 4)} == first.implied_links - {("nsubj", 15, 4)}
