"""Docs whose chunks and parse are given, so that no test depends on a model's weights."""

import re

import pytest
import spacy
from spacy.tokens import Doc, Span

from spacy_neuralchunk.text.normalization import detokenize_words
from tests.toy import VOCAB, get_span_tuples, make_parsed_doc

_TOKENIZER = spacy.blank("en").tokenizer
_TAGGED_WORD = re.compile(r"/([A-Z]+)")


@pytest.fixture(scope="session")
def build_tagged_doc():
    """A function that builds a Doc from raw text with NP chunks in braces, such as `{a/DET cat}`.

    A tag applies to the token that ends before it. Other words are nouns. The head of a chunk is
    its last word.
    """

    def build_doc_from_text(notation):
        def count_characters(end):
            return len(re.sub("[{}]", "", _TAGGED_WORD.sub("", notation[:end])))

        doc = _TOKENIZER(re.sub("[{}]", "", _TAGGED_WORD.sub("", notation)))
        tags = {count_characters(m.start()): m[1] for m in _TAGGED_WORD.finditer(notation)}
        for token in doc:
            default = "SPACE" if token.is_space else "PUNCT" if token.is_punct else "NOUN"
            token.pos_ = tags.get(token.idx + len(token), default)
            token.head, token.dep_ = doc[0], "punct" if token.is_punct else "dep"
        doc.spans["chunks"] = [
            doc.char_span(*map(count_characters, match.span()), "NP", alignment_mode="expand")
            for match in re.finditer("{.*?}", notation, re.DOTALL)
        ]
        for chunk in doc.spans["chunks"]:
            *modifiers, head = (token for token in chunk if not token.is_punct)
            head.head = head
            for token in modifiers:
                token.head, token.dep_ = head, "det" if token.pos_ == "DET" else "compound"
        return doc

    return build_doc_from_text


@pytest.fixture(scope="session")
def build_doc():
    """A function that builds a Doc with a gold parse from the notation of `make_parsed_doc`.

    A suffix such as `#2` distinguishes equal words, and is not part of the text. With
    `detokenize=True` the text has normal spacing, and otherwise a space after every token.
    """

    def build_analyzed_doc(parse, detokenize=False):
        parsed = make_parsed_doc(parse)
        words = [token.text.partition("#")[0] for token in parsed]
        doc = Doc(VOCAB, words, detokenize_words(words)[1] if detokenize else None)
        attributes = ["TAG", "POS", "LEMMA", "HEAD", "DEP"]
        doc.from_array(attributes, parsed.to_array(attributes))
        doc.spans["chunks"] = [Span(doc, *chunk) for chunk in get_span_tuples(parsed)]
        return doc

    return build_analyzed_doc
