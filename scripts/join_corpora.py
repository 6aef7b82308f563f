"""Add CoNLL-2001's clauses to CoNLL-2000's sentences, so that one run can learn both.

The dev set is the last 894 sentences. With `--parser`, the sentences also get that pipeline's tags
and dependencies, and are written a second time with their words split by its tokenizer.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Annotated

import spacy
import typer
from spacy.language import Language
from spacy.tokens import Doc, Span

from spacy_neuralchunk.corpus.docs import save_docs
from spacy_neuralchunk.corpus.reading import read_corpus
from spacy_neuralchunk.corpus.splitting import compute_text_key
from spacy_neuralchunk.dependency_rules.trees import PARSE_ATTRIBUTES
from spacy_neuralchunk.io.messages import create_progress_bar
from spacy_neuralchunk.spans.chunks import CHUNKS_KEY, CLAUSES_KEY
from spacy_neuralchunk.text.normalization import detokenize_words
from spacy_neuralchunk.training.augmentation.variation import copy_attributes
from spacy_neuralchunk.training.distillation.sentence_stream import Sentence
from spacy_neuralchunk.training.distillation.teacher import Teacher

DEV_SIZE = 894  # sentences
INFORMAL_REPEATS = 3
RETOKENIZED = "retokenized"  # the subdirectory for the sentences in spaCy's tokenization
SAMPLE_SIZE = 64  # sentences for calibrating the int8 scales
BATCH_SIZE = 1000  # sentences
RULE_COMPONENTS = ("attribute_ruler", "lemmatizer")


def add_clauses(docs: Sequence[Doc], clause_docs: Sequence[Doc]) -> None:
    for doc, clause_doc in zip(docs, clause_docs, strict=True):
        if len(doc) != len(clause_doc) or compute_text_key(doc) != compute_text_key(clause_doc):
            raise SystemExit(
                f"Expected equal sentences, found {doc.text!r} and {clause_doc.text!r}."
            )
        doc.spans[CLAUSES_KEY] = [
            Span(doc, span.start, span.end, span.label) for span in clause_doc.spans[CLAUSES_KEY]
        ]


def split_words(nlp: Language, doc: Doc) -> tuple[Sentence, list[int]]:
    """Unescape and tokenize each word of `doc`, since parsers are not trained on Treebank tokens.

    Returns the sentence, and the token offset in it of each word's start and of the end.
    """
    words, spaces, lengths = [], [], []
    for word, space in zip(*detokenize_words([token.text for token in doc]), strict=True):
        is_clitic = word.startswith("'") or word.lower() == "n't"
        pieces = [word] if is_clitic else [token.text for token in nlp.make_doc(word)]
        words += pieces
        spaces += [False] * (len(pieces) - 1) + [space]
        lengths.append(len(pieces))
    return Sentence(words, spaces, ""), [0, *accumulate(lengths)]


def attach_extra_roots(doc: Doc) -> None:
    """Make `doc` one tree, under the root with the largest subtree."""
    roots = [token for token in doc if token.head == token]
    root = max(roots, key=lambda token: token.right_edge.i - token.left_edge.i)
    for token in roots:
        if token != root:
            token.head, token.dep_ = root, "dep"


def merge_tokens(parsed: Doc, offsets: Sequence[int]) -> Doc:
    """Merge the tokens between `offsets`. A word gets the tag and arc of its highest token."""
    spans = [parsed[start:end] for start, end in pairwise(offsets)]
    word_indices = [i for i, span in enumerate(spans) for _ in span]
    roots = [min(span, key=lambda token: len([*token.ancestors])) for span in spans]
    return Doc(
        parsed.vocab,
        words=[span.text for span in spans],
        tags=[root.tag_ for root in roots],
        heads=[word_indices[root.head.i] for root in roots],
        deps=[root.dep_ for root in roots],
    )


def add_parses(docs: Sequence[Doc], parser: str) -> list[Doc]:
    """Set the parse of `docs`, and return copies of them in the tokenization of `parser`."""
    blank = spacy.blank("en")
    sentences, offsets = zip(*(split_words(blank, doc) for doc in docs), strict=True)
    teacher = Teacher(parser, CHUNKS_KEY, sentences[:SAMPLE_SIZE], nested=False, on_cpu=True)
    nlp = teacher.nlp
    rules = [component for name, component in nlp.pipeline if name in RULE_COMPONENTS]
    nlp.select_pipes(disable=[name for name in nlp.pipe_names if name in (*RULE_COMPONENTS, "ner")])
    parsed_docs = []
    with create_progress_bar(total=len(docs), desc="Parsing") as progress:
        for start in range(0, len(docs), BATCH_SIZE):
            batch = teacher.annotate_sentences(sentences[start : start + BATCH_SIZE])
            parsed_docs += batch
            progress.update(len(batch))
    for doc, parsed, bounds in zip(docs, parsed_docs, offsets, strict=True):
        attach_extra_roots(parsed)
        merged = merge_tokens(parsed, bounds)
        for apply_rules in rules:
            apply_rules(parsed)
            apply_rules(merged)
        for token in merged:  # `doc` has another vocab
            for string in (token.tag_, token.dep_, token.lemma_, str(token.morph)):
                doc.vocab.strings.add(string)
        copy_attributes(PARSE_ATTRIBUTES, merged, doc)
        for key, group in doc.spans.items():
            parsed.spans[key] = [
                Span(parsed, bounds[s.start], bounds[s.end], s.label_) for s in group
            ]
    return parsed_docs


def save_splits(docs: list[Doc], dev_size: int, directory: Path) -> None:
    save_docs(docs[:-dev_size], directory / "train.spacy")
    save_docs(docs[-dev_size:], directory / "dev.spacy")


def main(
    chunks: Path,
    clauses: Path,
    output_directory: Path,
    parser: Annotated[
        str | None, typer.Option(help="A pipeline that adds tags, lemmas and dependencies.")
    ] = None,
    informal: Annotated[
        Path | None, typer.Option(help="More chunked sentences for the training set.")
    ] = None,
    dev_size: Annotated[int, typer.Option(min=1, help="The dev set's sentence count.")] = DEV_SIZE,
) -> None:
    nlp = spacy.blank("en")
    docs = read_corpus(chunks, nlp).docs
    if len(docs) <= dev_size:
        raise SystemExit(f"Expected more than {dev_size} sentences in {chunks}, found {len(docs)}.")
    add_clauses(docs, read_corpus(clauses, nlp).docs)
    if informal:
        docs[-dev_size:-dev_size] = read_corpus(informal, nlp).docs * INFORMAL_REPEATS
    if parser:
        save_splits(add_parses(docs, parser), dev_size, output_directory / RETOKENIZED)
    save_splits(docs, dev_size, output_directory)


if __name__ == "__main__":
    typer.run(main)
