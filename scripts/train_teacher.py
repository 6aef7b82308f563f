"""Train a chunker and a clause finder on a frozen `en_core_web_trf`.

The chunker's input is the transformer's vectors, which are precomputed in int8 as in labelling. The
clause finder's is the words, and the parses that `join_corpora.py --parser` stored in the corpus.
"""

import random
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import spacy
import typer
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from thinc.api import Adam, Model, fix_random_seed, warmup_linear

from spacy_neuralchunk.corpus.docs import load_docs
from spacy_neuralchunk.evaluation.comparison import compare_examples
from spacy_neuralchunk.evaluation.metrics import count_spans
from spacy_neuralchunk.io.messages import create_progress_bar
from spacy_neuralchunk.spans.chunks import CHUNKS_KEY
from spacy_neuralchunk.training.augmentation import variation
from spacy_neuralchunk.training.augmentation.base import sample_bernoulli
from spacy_neuralchunk.training.distillation.sentence_stream import Sentence
from spacy_neuralchunk.training.distillation.teacher import Teacher
from spacy_neuralchunk.training.readers import make_batcher

PARSER = "en_core_web_trf"
LISTENER = {
    "@architectures": "spacy-curated-transformers.LastTransformerLayerListener.v1",
    "width": 768,
    "pooling": {"@layers": "reduce_mean.v1"},
}
HEADS: dict[str, dict[str, Any]] = {
    "neural_chunker": {
        "@architectures": "spacy_neuralchunk.ModelIII.v1",
        "tok2vec": LISTENER,
        "word_width": 190,
        "hidden_width": 94,
        "n_layers": 1,
    },
    "clause_finder": {
        "@architectures": "spacy_neuralchunk.ClauseScorer.v1",
        "given": ["tag", "dep", "subtrees_opening", "subtrees_closing", "subtrees_around"],
        "side_tasks": [],
        "word_dropout": 0.3,
        "word_width": 46,
        "hidden_width": 94,
    },
}
STEPS = {"neural_chunker": 2000, "clause_finder": 3000}
LEARNING_RATE, DROPOUT = 0.004, 0.2
LOWER_CASE_RATE, NO_FINAL_PUNCTUATION_RATE = 0.06, 0.08
EVALUATION_INTERVAL = 500  # steps
RETOKENIZED = "retokenized"  # the corpus's subdirectory in spaCy's tokenization
SAMPLE_SIZE = 64  # sentences for calibrating the int8 scales


@Language.factory("cache_vectors")
def make_vector_cache(nlp: Language, name: str) -> Callable[[Doc], Doc]:
    listener = nlp.get_pipe("tagger").model.get_ref("tok2vec")

    def store_vectors(doc: Doc) -> Doc:
        doc.tensor = listener.predict([doc])[0].astype("float16")
        return doc

    return store_vectors


@spacy.registry.architectures("cached_vectors")
def build_cached_vectors(width: int) -> Model:
    def forward(model: Model, docs: list[Doc], is_train: bool) -> tuple[list, Callable]:
        return [doc.tensor.astype("float32") for doc in docs], lambda _: []

    return Model("cached_vectors", forward, dims={"nO": width})


def build_clause_examples(corpus: Path) -> tuple[list[Example], list[Example]]:
    """Read the training set in both tokenizations, and the dev set in spaCy's."""
    if not (corpus / RETOKENIZED).is_dir():
        raise SystemExit(f"Expected parses in {corpus}. Run join_corpora.py with --parser.")
    vocab, given = spacy.blank("en").vocab, HEADS["clause_finder"]["given"]
    paths = corpus / "train.spacy", corpus / RETOKENIZED / "train.spacy"
    train = [_augment_doc(doc) for path in paths for doc in load_docs(path, vocab)]
    dev = load_docs(corpus / RETOKENIZED / "dev.spacy", vocab)
    make_example = partial(variation.make_example, given=given)
    return list(map(make_example, train)), list(map(make_example, dev))


def build_chunk_examples(corpus: Path) -> tuple[list[Example], list[Example]]:
    """Run the transformer. Each training sentence occurs in Treebank and in spaCy tokenization."""
    train, dev = corpus / "train.spacy", corpus / "dev.spacy"
    blank = spacy.blank("en")
    sample = list(map(Sentence.from_doc, load_docs(dev, blank.vocab)[:SAMPLE_SIZE]))
    teacher = Teacher(PARSER, CHUNKS_KEY, sample, nested=False, on_cpu=True)
    nlp = teacher.nlp
    nlp.select_pipes(enable=["transformer"])
    nlp.add_pipe("cache_vectors")

    def encode_examples(examples: list[Example]) -> list[Example]:
        docs = teacher.annotate_sentences(
            [Sentence.from_doc(example.predicted) for example in examples]
        )
        return list(map(Example, docs, (example.reference for example in examples)))

    variants = []
    for doc in load_docs(train, nlp.vocab):
        variants += [
            variation.make_example(_augment_doc(doc)),
            variation.make_retokenized_example(nlp, _augment_doc(doc)),
        ]
    dev_examples = map(variation.make_example, load_docs(dev, nlp.vocab))
    return encode_examples(variants), encode_examples(list(dev_examples))


def _augment_doc(doc: Doc) -> Doc:
    doc = variation.convert_to_lower_case(doc) if sample_bernoulli(LOWER_CASE_RATE) else doc
    if sample_bernoulli(NO_FINAL_PUNCTUATION_RATE):
        doc = variation.drop_final_punctuation(doc)
    return doc


def train_head(name: str, train: list[Example], dev: list[Example], seed: int) -> bytes:
    """Train the component `name` of `HEADS`, and return its serialized weights."""
    fix_random_seed(seed)
    model = dict(HEADS[name])
    if "tok2vec" in model:
        model["tok2vec"] = {"@architectures": "cached_vectors", "width": LISTENER["width"]}
    nlp = spacy.blank("en", vocab=train[0].predicted.vocab)
    head = nlp.add_pipe(name, config={"model": model})
    head.initialize(lambda: train)
    optimizer = Adam(warmup_linear(LEARNING_RATE, 100, STEPS[name]), beta2=0.99, L2=0.1)
    best_f1, best_weights = -1.0, b""
    with create_progress_bar(total=STEPS[name], desc=name) as progress:
        for step, batch in enumerate(islice(_iterate_batches(train), STEPS[name]), 1):
            head.update(batch, drop=DROPOUT, sgd=optimizer)
            optimizer.step_schedules()
            progress.update()
            if step % EVALUATION_INTERVAL == 0 or step == STEPS[name]:
                head.calibrate(dev)  # also annotates the Docs for the score below
                f1 = count_spans(compare_examples(dev, head.spans_key)).f1
                progress.set_postfix_str(f"dev F1 {100 * f1:.2f}")
                if f1 > best_f1:
                    best_f1, best_weights = f1, head.shim.to_bytes()
    print(f"{name}: dev F1 {100 * best_f1:.2f}")
    return best_weights


def _iterate_batches(examples: list[Example]) -> Iterator[list[Example]]:
    while True:
        yield from make_batcher()(random.sample(examples, len(examples)))


def main(
    corpus: Path,
    output_directory: Path,
    seed: int = 0,
    clauses_only: Annotated[
        bool, typer.Option(help="Save only a clause finder, without running the transformer.")
    ] = False,
) -> None:
    builders = {"clause_finder": build_clause_examples}
    if clauses_only:
        nlp = spacy.blank("en")
    else:
        nlp = spacy.load(PARSER, exclude=["ner"])
        builders = {"neural_chunker": build_chunk_examples} | builders
    for name, build_examples in builders.items():
        fix_random_seed(seed)
        weights = train_head(name, *build_examples(corpus), seed)
        nlp.add_pipe(name, config={"model": HEADS[name]}).shim.from_bytes(weights)
    nlp.to_disk(output_directory)


if __name__ == "__main__":
    typer.run(main)
