"""Accuracy floors of the bundled weights, on public test sets and on informal text.

This is the only module in which a fraction of the cases may fail. The rules that turn predictions
into phrases and segments are tested on the same sentences, with gold syntax, in `tests/phrases`.
"""

import json

from spacy.tokens import Doc, Span

from benchmarks import phrases
from spacy_neuralchunk.corpus.reading import read_corpus
from spacy_neuralchunk.phrases import key_phrases, verb_groups
from spacy_neuralchunk.spans.chunks import decode_tags
from spacy_neuralchunk.training.augmentation import variation

from .toy import ROOT, TEXTS, format_spans, make_gold_doc, make_pipeline

INFORMAL = ROOT / "tests" / "samples" / "informal.chunks"


def run_evaluation(cli, *arguments):
    return json.loads(cli("evaluate", *arguments, "--json").out)


def test_chunker_f1_on_conll_2000(cli, data, tmp_path):
    output_path = tmp_path / "predictions"
    scores = run_evaluation(cli, data("conll2000/test.txt"), "--predictions", output_path)
    assert scores["f1"] >= 96.1 and scores["calibration_error"] <= 0.012
    rows = [line.split() or ["", "O", "O"] for line in output_path.read_text().splitlines()]
    gold, predicted = (set(decode_tags(row[i] for row in rows)) for i in (1, 2))
    assert (len(gold), len(gold & predicted)) == (scores["gold"], scores["correct"])
    assert run_evaluation(cli, data("conll2000/test.txt"), "--raw")["f1"] >= scores["f1"] - 0.4


def test_chunker_f1_on_lowercase_text(data):
    nlp = make_pipeline()
    gold = read_corpus(data("conll2000/test.txt"), nlp).docs
    cased = nlp.evaluate(list(map(variation.make_example, gold)))
    lowercased = map(variation.convert_to_lower_case, gold)
    lower = nlp.evaluate([variation.make_retokenized_example(nlp, doc) for doc in lowercased])
    assert lower["spans_chunks_f"] >= cased["spans_chunks_f"] - 0.01


def test_clause_finder_f1_on_conll_2001(cli, data):
    assert run_evaluation(cli, data("conll2001/testb3"))["f1"] >= 91.9


def test_chunker_f1_on_informal_text(cli):
    assert run_evaluation(cli, INFORMAL, "--raw")["f1"] >= 93


# (text, key in `VIEWS`, correct output). A case is kept even if the bundled weights fail it.
SENTENCES = [
    (TEXTS[0], "chunks", "NP She|VP said|SBAR that|NP the old house|VP was sold"),
    ("She sold the old house.", "chunks", "NP She|VP sold|NP the old house"),
    ("We left.", "chunks", "NP We|VP left"),
    ("mr. lee sold the u.s. unit.", "chunks", "NP mr. lee|VP sold|NP the u.s. unit"),
    ("good facilities and great staff", "chunks", "NP good facilities|NP great staff"),
    (
        "We watched Gone with the Wind in the old cinema.",
        "chunks_with_fixed_span",
        "NP We|VP watched|FILM Gone with the Wind|PP in|NP the old cinema",
    ),
    ("the old man sold a house and " * 400, "subjects", "|".join(["the old man"] * 400)),
    (
        "The chef's soup was for the guests' children.",
        "noun_chunks",
        "The chef's soup|the guests' children",
    ),
    (
        "The chef's special was cold, so we left the old place.",
        "noun_chunks",
        "The chef's special|we|the old place",
    ),
    ("Why didn't it go through?", "verb_groups", "didn't go through"),
    ("She was ill. We stayed.", "clauses", "She was ill.|We stayed."),
    (
        f"We left. {TEXTS[0]}",
        "clauses",
        f"We left.|{TEXTS[0]}|that the old house was sold|the old house was sold",
    ),
    *(
        (segments.replace("|", " "), "clauses_flat", segments)
        for segments in [
            "The room that we booked was dirty.",
            "Looks great|but died in a week",
            "The food was excellent,|but the service was slow.",
            "We left early|because the music was too loud.|Never again!",
            "If you like quiet hotels,|you will love this one.",
            "I think that they forgot to clean it.",
        ]
    ),
]


def format_chunks_with_fixed_span(doc):
    doc.spans["fixed"] = [Span(doc, 2, 6, "FILM")]
    return format_spans(make_pipeline(fixed_spans_key="fixed")(doc))


VIEWS = {
    "chunks": format_spans,
    "chunks_with_fixed_span": format_chunks_with_fixed_span,
    "subjects": lambda doc: [span for span in doc.spans["chunks"] if span.text == "the old man"],
    "noun_chunks": lambda doc: doc.noun_chunks,
    "verb_groups": verb_groups,
    "clauses": lambda doc: doc.spans["clauses"],
    "clauses_flat": lambda doc: doc.spans["clauses_flat"],
}


def test_accuracy_on_short_sentences(english):
    failures = []
    for text, view, expected in SENTENCES:
        doc = english(text)
        if (predicted := "|".join(map(str, VIEWS[view](doc)))) != expected:
            failures.append((view, predicted[:200]))
    assert len(failures) <= 0.12 * len(SENTENCES), failures


AMBIGUOUS_BOUNDARIES = [
    "Mix in 1 tsp. salt and whisk.|Bake it.",
    "The Univ. of Leeds hired him.|He accepted.",
    "The Intl. Monetary Fund lent money.|Markets rose.",
    "Milk is rich in vitamin D.|Children need it.",
    "The analysis was done in R.|Results are shown below.",
    "They moved to the U.S.|Life was hard there.",
    "He works for Acme Inc.|Colleagues like him.",
    "John F. Kennedy was president.|He died young.",
    '"Stop!" Maria yelled.|The bus halted.',
    '"Get out!"|Tom ran for the door.',
    "The shop closed.|20 people lost their jobs.",
    "The app is great.|iPhone users love it.",
]


def test_sentence_accuracy_at_ambiguous_punctuation(english):
    docs = list(english.pipe(text.replace("|", " ") for text in AMBIGUOUS_BOUNDARIES))
    failures = {"|".join(map(str, doc.sents)) for doc in docs} - set(AMBIGUOUS_BOUNDARIES)
    assert len(failures) <= 0.25 * len(AMBIGUOUS_BOUNDARIES), failures
    for doc in docs:
        assert not any(t.is_sent_start for chunk in doc.spans["chunks"] for t in chunk[1:])


# A `|` marks each boundary of the flat view.
REVIEWS = [
    "The room that we booked was dirty .",
    "Looks great | but died in a week .",
    "The food was good , | and the staff were kind .",
    "It was cheap ; | it was also loud , | so we left .",
    "The pool was shut , | the gym was tiny .",
    "We left early | because the music was loud .",
    "Although it was late , | they served us .",
    "But if you go , | book ahead .",
    "The soup , | though it was cold , | tasted fine .",
    "I liked it | and when it broke | they sent another .",
    "It works | even when it rains .",
    "We ate | as soon as we arrived .",
    "I think that the manager wanted to help .",
    "I asked if they had a cot .",
    "It was not as big as we hoped .",
    "The day when we arrived was wet .",
    "The room we got when we complained was worse .",
    "She said that if it rains , we can cancel .",
    "He said that it was full and that we should wait .",
    "The waiter , who was slow but kind , forgot us .",
    "We had a small but cosy room .",
    "We had nothing but trouble .",
    "It is not only cheap but also sturdy .",
    "We ordered fish and chips and paid in cash .",
    "It broke ( although we were careful ) .",
    "good facilities | but rude staff",
]


def test_flat_view_accuracy_on_reviews(english):
    docs = (english(Doc(english.vocab, text.replace("|", "").split())) for text in REVIEWS)
    predicted = {" | ".join(segment.text for segment in doc.spans["clauses_flat"]) for doc in docs}
    assert len(predicted - set(REVIEWS)) <= 0.2 * len(REVIEWS), predicted - set(REVIEWS)


GIVEN_CHUNKS = [
    ("[NP It] [VP was] n't [ADJP good]", ["was n't"]),
    ("[ADVP Why] did n't [NP it] [VP go] [PRT through] ?", ["did n't go through"]),
    ("[ADVP Why] [VP did n't] [NP it] [VP go] [PP through] ?", ["did n't go through"]),
    (
        "[NP What] [VP has] [NP the chef] [NP 's son] [ADVP really] [VP cooked] ?",
        ["has cooked"],
    ),
    ("[NP We] [ADVP never] [VP turned] [NP it] [PRT off]", ["never turned off"]),
    ("[NP We] [VP went] [PP through] [NP the gate]", ["went"]),
    ("[NP The trouble] [VP is] [NP it] [VP leaks]", ["is", "leaks"]),
    ("[VP Is] [NP the room] [ADJP clean] ?", ["Is"]),
    ("[VP Is] [NP it] not [ADJP clean] ?", ["Is not"]),
]


def test_verb_group_accuracy_on_gold_chunks():
    predicted = [
        (text, [group.text for group in verb_groups(make_gold_doc(text))])
        for text, _ in GIVEN_CHUNKS
    ]
    assert len(failures := [case for case in predicted if case not in GIVEN_CHUNKS]) <= 1, failures


def test_key_phrase_accuracy_on_gold_chunks():
    doc = make_gold_doc(
        "[NP We] [VP liked] [NP the chef] [NP 's special] and [NP all those tiny rooms] , "
        "[NP this] , [NP no hot water] , [NP our check - in] , [NP the US] , [NP someone else]"
    )
    predicted = {(phrase.text, phrase.head.text) for phrase in key_phrases(doc)}
    expected = {("chef 's special", "special"), ("tiny rooms", "rooms"), ("US", "US")}
    expected |= {("no hot water", "water"), ("check - in", "check")}
    assert len(predicted - expected) <= 1 and len(expected - predicted) <= 1, predicted


def test_accuracy_on_phrase_benchmark():
    n_cases, failures = phrases.run_cases()
    assert len(failures) <= 0.1 * n_cases, failures


def test_function_word_roles_are_predicted_in_question(english):
    doc = english.make_doc("Why didn't it go through?")
    chunks = [(0, 1, "ADVP"), (3, 4, "NP"), (4, 5, "VP"), (5, 6, "PRT")]
    doc.spans["chunks"] = [Span(doc, *chunk) for chunk in chunks]
    (group,) = verb_groups(doc)
    parts = group.auxiliary, group.negation, group.verb, group.particle
    assert [token.text for token in parts] == ["did", "n't", "go", "through"]
