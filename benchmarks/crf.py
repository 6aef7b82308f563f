"""python-crfsuite as a spaCy component, so that it has the same input and output as the others.

Feature strings are built for each token. On unseen text that is faster than caching them by word.
"""

import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import pycrfsuite
import spacy
from spacy.language import Language
from spacy.tokens import Doc, Span

from spacy_neuralchunk.spans.chunks import OUTSIDE, Chunk, encode_tags

PADDING = ["<edge>"] * 2


def extract_standard_features(doc: Doc) -> list[list[str]]:
    """Return words within two positions, bigrams, and affixes and case within one position."""
    texts = [*PADDING, *[token.text for token in doc], *PADDING]
    words = [text.lower() for text in texts]
    cases = ["X" if t.isupper() else "Xx" if t.istitle() else "0" * t.isdigit() for t in texts]
    columns = (*(words[i:] for i in range(5)), *(cases[i:] for i in (1, 2, 3)))
    return [
        [
            "bias", "w-2=" + w0, "w-1=" + w1, "w=" + w2, "w+1=" + w3, "w+2=" + w4,
            f"<={w1} {w2}", f">={w2} {w3}",
            "s3=" + w2[-3:], "s2=" + w2[-2:], "s1=" + w2[-1:], "p3=" + w2[:3],
            "s3-1=" + w1[-3:], "s2-1=" + w1[-2:], "s3+1=" + w3[-3:], "s2+1=" + w3[-2:],
            "c-1=" + c1, "c=" + c2, "c+1=" + c3,
        ]
        for w0, w1, w2, w3, w4, c1, c2, c3 in zip(*columns, strict=False)
    ]  # fmt: skip


def extract_lean_features(doc: Doc) -> list[list[str]]:
    """Return words and shapes within two positions, and the current word's affixes."""
    words = [*PADDING, *[token.lower_ for token in doc], *PADDING]
    shapes = [*PADDING, *[token.shape_ for token in doc], *PADDING]
    columns = (column[i:] for column in (words, shapes) for i in range(5))
    return [
        [
            "bias", "p3=" + w2[:3], "s3=" + w2[-3:], "s2=" + w2[-2:],
            "w-2=" + w0, "w-1=" + w1, "w=" + w2, "w+1=" + w3, "w+2=" + w4,
            "x-2=" + x0, "x-1=" + x1, "x=" + x2, "x+1=" + x3, "x+2=" + x4,
        ]
        for w0, w1, w2, w3, w4, x0, x1, x2, x3, x4 in zip(*columns, strict=False)
    ]  # fmt: skip


def _decode_spans(doc: Doc, tags: list[str]) -> list[Span]:
    """Decode IOB2 tags. Faster than the package's `decode_tags`, which supports every scheme."""
    spans, start, inside_tag = [], 0, ""
    for i, tag in enumerate([*tags, OUTSIDE]):
        if tag != inside_tag:
            if inside_tag:
                spans.append(Span(doc, start, i, inside_tag[2:]))
            start, inside_tag = i, "" if tag == OUTSIDE else "I" + tag[1:]
    return spans


FEATURE_SETS = {"crfsuite": extract_standard_features, "crfsuite-lean": extract_lean_features}


def train_model(feature_set: str, docs: Sequence[Doc], directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    start = time.process_time()
    trainer = pycrfsuite.Trainer(
        params={"c1": 0.1, "c2": 0.1, "max_iterations": 100}, verbose=False
    )
    extract_features = FEATURE_SETS[feature_set]
    for doc in docs:
        chunks = [Chunk(span.start, span.end, span.label_) for span in doc.spans["chunks"]]
        trainer.append(extract_features(doc), encode_tags(chunks, len(doc)))
    trainer.train(str(directory / f"{feature_set}.model"))
    (directory / "training.json").write_text(json.dumps({"seconds": time.process_time() - start}))


@Language.factory("crfsuite")
def make_crfsuite(nlp: Language, name: str, path: str, feature_set: str) -> Callable[[Doc], Doc]:
    tagger, extract_features = pycrfsuite.Tagger(), FEATURE_SETS[feature_set]
    tagger.open(path)

    def annotate_doc(doc: Doc) -> Doc:
        doc.spans["chunks"] = _decode_spans(doc, tagger.tag(extract_features(doc)))
        return doc

    return annotate_doc


def load_pipeline(feature_set: str, directory: Path) -> Language:
    nlp = spacy.blank("en")
    path = str(directory / f"{feature_set}.model")
    nlp.add_pipe("crfsuite", config={"path": path, "feature_set": feature_set})
    return nlp
