"""The toy grammar, and builders of Docs, examples and small pipelines."""

import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
import spacy
from spacy.tokens import Doc, DocBin, Span
from spacy.training import Example
from thinc.api import Adam, fix_random_seed

ROOT = Path(__file__).parents[1]
BOOKINGS = ROOT / "assets" / "samples" / "bookings.tsv"
TRIPS = BOOKINGS.with_name("trips.yml")
PIP_INSTALL = ["-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index"]
VOCAB = spacy.blank("en").vocab
SMALL = {"embedding_width": 16, "character_filters": 8, "word_width": 24, "hidden_width": 24}
SMALL_CHUNKER = {"@architectures": "spacy_neuralchunk.ModelIII.v1", **SMALL, "decoder_width": 24}
SMALL_FINDER = {"@architectures": "spacy_neuralchunk.ClauseScorer.v1", **SMALL, "span_width": 32}
SMALL_CONVOLUTIONS = {
    "@architectures": "spacy_neuralchunk.ModelIII.v1",
    "encoder": {"@architectures": "spacy_neuralchunk.Convolutions.v1", "width": 32},
    **{"character_filters": 0, "affix_width": 0, "spelling_width": 8, "word_width": 32},
    **{"guided_pointer": True, "filtered_words": 3},
}

_GERMAN_ROWS = """\
1 Zoe Zoe PROPN NE Case=Nom 2 nsubj _ name=B-PER
2 sitzt sitzen VERB _ _ 0 root _ _
3-4 im _ _ _ _ _ _ _ _
3 in in ADP APPR _ 5 case _ _
4 dem der DET ART _ 5 det _ _
5 Harz Harz PROPN NE _ 2 obl _ SpaceAfter=No|name=B-LOC
5.1 ist _ _ _ _ _ _ 2:conj _
6 " " PUNCT $( _ 2 punct _ _

1-2 's_gibt _ _ _ _ _ _ _ SpaceAfter=No
1 es es PRON PPER _ 2 expl _ _
2 gibt geben VERB VVFIN _ 0 root _ _
3 ! ! PUNCT $. _ 2 punct _ _
"""
GERMAN_TREEBANK = '# sent_id = 1\n# text = Zoe sitzt im Harz"\n' + _GERMAN_ROWS.replace(" ", "\t")

NOUNS = ["the cat", "a small dog", "Anna", "my old red bike", "some birds", "the farmer", "Tom"]
VERBS = ["saw", "has found", "will chase", "likes", "did not want"]
TEXTS = [
    "She said that the old house was sold.",
    "The chef's special wasn't good, but we stayed because the view was lovely.",
    'Profits rose 12% in the third quarter (a record). "We are pleased," the chairman said.',
    "why didn't it go through",
    "Book a table for two at the new place near the station.\n\nThanks!",
    "Yes",
]
SAW = "[NP Tom] [VP saw] [NP a small dog] .\n"


def make_random_texts():
    """`TEXTS`, and 300 random sequences of their words."""
    words = " ".join(TEXTS).split()
    rng = random.Random(0)
    return TEXTS + [" ".join(rng.choices(words, k=rng.randint(1, 60))) for _ in range(300)]


def make_gold_doc(bracketed_text, key="chunks", vocab=VOCAB):
    """Build a gold Doc from a text such as `[NP the cat] [VP sat] .`. Brackets may nest."""
    words, spans, open_brackets = [], [], []
    for item in re.findall(r"\[\S+|\]|[^\s\]]+", bracketed_text):
        if item == "]":
            start, label = open_brackets.pop()
            spans.append((start, len(words), label))
        elif item.startswith("["):
            open_brackets.append((len(words), item[1:]))
        else:
            words.append(item)
    doc = Doc(vocab, words=words)
    spans.sort(key=lambda span: (span[0], -span[1]))
    doc.spans[key] = [Span(doc, *span) for span in spans]
    return doc


def make_parsed_doc(bracketed_text, vocab=VOCAB):
    """Like `make_gold_doc`, with each token written as `word/POS/relation/head`.

    `head` is the text of the head token. If several tokens match, the nearest is used.
    """
    rows = [item.split("/") for item in re.findall(r"[^\s\]]+", bracketed_text) if item[0] != "["]
    words, pos, deps, head_words = map(list, zip(*rows, strict=True))
    heads = [
        min((j for j, word in enumerate(words) if word == head_word), key=lambda j: abs(j - i))
        for i, head_word in enumerate(head_words)
    ]
    doc = Doc(vocab, words, tags=pos, pos=pos, lemmas=words, deps=deps, heads=heads)
    chunks = get_span_tuples(make_gold_doc(bracketed_text))
    doc.spans["chunks"] = [Span(doc, *chunk) for chunk in chunks]
    return doc


def make_example(gold):
    return Example(Doc(gold.vocab, words=[token.text for token in gold]), gold)


def make_phrase_examples(example_count, key="chunks", seed=0):
    choose = random.Random(seed).choice
    lines = (
        f"[NP {choose(NOUNS)}] [VP {choose(VERBS)}] [NP {choose(NOUNS)}] "
        + choose(["", f"[PP near] [NP {choose(NOUNS)}]", f"and [NP {choose(NOUNS)}]"])
        + " ."
        for _ in range(example_count)
    )
    return [make_example(make_gold_doc(line, key)) for line in lines]


def make_clause_examples(example_count, seed=0):
    choose = random.Random(seed).choice

    def make_statement():
        return f"{choose(NOUNS)} {choose(VERBS)} {choose(NOUNS)}"

    templates = ["", "[S because [S {}]]", "[S when [S {}]]"]
    lines = (
        f"[S {make_statement()} {choose(templates).format(make_statement())} .]"
        for _ in range(example_count)
    )
    return [make_example(make_gold_doc(line, "clauses")) for line in lines]


def make_pipeline(factory="neural_chunker", lang="en", **config):
    nlp = spacy.blank(lang)
    nlp.add_pipe(factory, config=config)
    return nlp


def update_pipeline(nlp, examples, steps=50, rate=0.01):
    optimizer = Adam(rate)
    for _ in range(steps):
        nlp.update(examples, sgd=optimizer)
    return nlp


def train_pipeline(examples, factory="neural_chunker", steps=50, **config):
    """Train one component from seed 0. `config["model"]` defaults to a small network."""
    fix_random_seed(0)
    config.setdefault("model", SMALL_CHUNKER if factory == "neural_chunker" else SMALL_FINDER)
    nlp = make_pipeline(factory, **config)
    nlp.initialize(lambda: examples)
    return update_pipeline(nlp, examples, steps)


def get_span_tuples(doc, key="chunks"):
    return [(span.start, span.end, span.label_) for span in doc.spans[key]]


def format_spans(doc, key="chunks"):
    return [f"{span.label_} {span.text}" for span in doc.spans[key]]


def get_scores(doc, key="chunks"):
    return doc.spans[key].attrs["scores"].tolist()


def save_examples(examples, path):
    DocBin(docs=[example.reference for example in examples]).to_disk(path)
    return path


def save_tiny_transformer(texts, directory):
    """Save an untrained one-layer RoBERTa, with a tokenizer that is trained on `texts`."""
    pytest.importorskip("spacy_transformers")
    from transformers import RobertaConfig, RobertaModel, RobertaTokenizer

    tokenizer = RobertaTokenizer().train_new_from_iterator(texts, 400)
    tokenizer.model_max_length = 500
    tokenizer.save_pretrained(directory)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    config = RobertaConfig(
        vocab_size=400, num_hidden_layers=1, pad_token_id=tokenizer.pad_token_id, **sizes
    )
    RobertaModel(config).save_pretrained(directory)
    return directory


def run_python(*arguments, check=True, **options):
    """Run a new interpreter, in which spaCy finds the package only through its entry points."""
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result
