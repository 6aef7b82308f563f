"""The entry point for reading annotated files of any format."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc, Span

from ..errors import CorpusError, NeuralChunkError
from ..io.files import get_format_suffix
from ..io.locations import Location
from ..spans.alignment import get_intent
from ..spans.chunks import CHUNKS_KEY, CLAUSES_KEY, UNKNOWN, Chunk
from ..spans.groups import is_nested
from ..spans.notation import escape_text
from . import docs
from .formats.conllu import TREE_COLUMN
from .formats.labels import parse_labels_option
from .formats.records import Record, Source, TextRecord
from .formats.registry import read_file
from .formats.unsupported import has_unsupported_suffix
from .limits import MAX_TEXT_LENGTH, check_file_size
from .sources import DOC_BIN, list_companion_files, list_corpus_files

KEEP_LONGEST = "longest"
MAX_DENSE_INTENTS = 256  # with more intents, `Doc.cats` omits the zeros
_MAX_LISTED = 5


@dataclass
class Corpus:
    """Gold Docs, with intents in `Doc.cats` and canonical values in `Span.kb_id`.

    path: The file or directory that was read.
    key: The span group of the gold spans.
    nested: Whether the spans may nest, as clauses do.
    docs: The gold Docs.
    locations: The file and line of each Doc.
    misaligned: A description of each span that starts or ends inside a token.
    notes: Messages for the user about how the corpus was read.
    synonyms: Canonical values by lower-case text.
    lookups: Value lists by name.
    patterns: Regular expressions by name, each with its location.
    """

    path: Path
    key: str
    nested: bool = False
    docs: list[Doc] = field(default_factory=list)
    locations: list[Location] = field(default_factory=list)
    misaligned: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    synonyms: dict[str, str] = field(default_factory=dict)
    lookups: dict[str, list[str]] = field(default_factory=dict)
    patterns: dict[str, dict[str, Location]] = field(default_factory=dict)

    @property
    def spans(self) -> Iterator[Span]:
        """The gold spans of all Docs."""
        return (span for doc in self.docs for span in doc.spans.get(self.key, ()))

    @property
    def is_parsed(self) -> bool:
        """Whether any Doc has a dependency parse."""
        return any(len(doc) and doc.has_annotation("DEP") for doc in self.docs)

    @property
    def has_intents(self) -> bool:
        """Whether there are categories, and each Doc that has any has a single top category."""
        docs_with_cats = [doc for doc in self.docs if doc.cats]
        return bool(docs_with_cats) and all(map(get_intent, docs_with_cats))

    def add_doc(self, doc: Doc, location: Location) -> None:
        """Append a gold Doc.

        doc: The Doc.
        location: Its file and line.
        """
        self.docs.append(doc)
        self.locations.append(location)

    def add_note(self, note: str) -> None:
        """Append a note, prefixed with `path`.

        note: The message.
        """
        self.notes.append(f"{self.path}: {note}")


def read_corpus(
    path: Path | str,
    nlp: Language,
    *,
    spans_key: str | None = None,
    column: str | None = None,
    encoding: str = "utf-8",
    labels: str | Sequence[str] | None = None,
    overlaps: str | None = None,
    skip_bad: bool = False,
    split_tokens: bool = False,
) -> Corpus:
    """Read an annotated corpus, detecting its format.

    path: A file, or a directory that is read recursively.
    nlp: Supplies the vocab and the tokenizer.
    spans_key: The span group to write. By default `chunks`, or `clauses` for a clause corpus.
    column: The annotation to read if there are several: a column's number or name, a JSON field,
        a span group, `ents` or `tree`.
    encoding: The encoding of text files.
    labels: The names of integer tags, in order: a list, a comma-separated string, or a file.
    overlaps: `longest` keeps the longest of overlapping spans. None keeps them all.
    skip_bad: Whether to skip and count bad records instead of raising.
    split_tokens: Whether to split a token at a span boundary that a tokenizer can learn.
    """
    if overlaps not in (None, KEEP_LONGEST):
        raise NeuralChunkError(f"overlaps is {overlaps!r}, expected '{KEEP_LONGEST}' or None.")
    key = spans_key or (CLAUSES_KEY if column == CLAUSES_KEY else CHUNKS_KEY)
    source = Source(Path(path), encoding, column, key, parse_labels_option(labels), skip_bad)
    source.tokenize = lambda text: [token.text for token in nlp.make_doc(text)]
    source.path.stat()  # raises FileNotFoundError before any error about the suffix
    corpus = Corpus(source.path, key, notes=source.notes, patterns=source.patterns)
    corpus.synonyms, corpus.lookups = source.synonyms, source.lookups
    if not (files := list_corpus_files(source.path, corpus.notes.append)):
        raise CorpusError(path, "there is no corpus in this directory. Pass a file.")
    records: list[Record] = []
    if get_format_suffix(files[0]) == DOC_BIN:
        for file in files:
            for number, doc in enumerate(docs.load_docs(file, nlp.vocab), 1):
                corpus.add_doc(doc, docs.pop_location(doc) or Location(file, number, "doc"))
        _select_annotation(corpus, spans_key, column)
    else:
        records = list(_read_records(source, files))
        source.add_summary_notes()
        if _check_nesting(records):
            corpus.nested, corpus.key = True, spans_key or CLAUSES_KEY
        _add_records(corpus, records, nlp, split_tokens)
    corpus.nested |= corpus.key == CLAUSES_KEY
    needs_chunks = column == TREE_COLUMN or not any(corpus.key in doc.spans for doc in corpus.docs)
    if needs_chunks and corpus.is_parsed and not corpus.nested:
        if not docs.set_tree_chunks(corpus.docs, corpus.key):
            expected = "the parts of speech and relations of Universal Dependencies"
            raise CorpusError(corpus.path, f"cannot derive chunks: its trees lack {expected}.")
        corpus.add_note("derived chunks from its trees.")
    if overlaps:
        counts = (docs.keep_longest_spans(d, corpus.key, nested=corpus.nested) for d in corpus.docs)
        corpus.add_note(f"dropped {sum(counts)} span(s) that overlap a longer one.")
    corpus.notes[:] = map(escape_text, corpus.notes)
    # All-O tags and a DocBin's empty groups count as annotation: `chunk` and `train` write both.
    if not all(map(_has_complete_tags, records)):
        require_annotations(corpus)
    _check_contents(corpus)
    return corpus


def _has_complete_tags(record: Record) -> bool:
    is_tagged = not isinstance(record, TextRecord)
    return is_tagged and all(span.label != UNKNOWN for span in record.spans or ())


def _check_contents(corpus: Corpus) -> None:
    if not corpus.docs:
        problem = " ".join(["there are no sentences in it.", *corpus.notes[:2]])
        raise CorpusError(corpus.path, problem)
    unannotated = [doc for doc in corpus.docs if corpus.key not in doc.spans]
    has_no_spans = len(unannotated) == len(corpus.docs)
    if has_no_spans:
        require_annotations(corpus)
        corpus.add_note("it has intents, and no spans.")
    elif unannotated:
        corpus.add_note(f"{len(unannotated)} text(s) are not annotated, and are unknown.")
    for doc in unannotated if corpus.has_intents else ():
        if doc.cats:  # a span group keeps the Doc in training, for its intent
            unknown = [] if has_no_spans else [Chunk(0, len(doc), UNKNOWN)]
            docs.set_gold_spans(doc, corpus.key, unknown)
    if misaligned := corpus.misaligned:
        note = f"{len(misaligned)} span(s) start or end inside a token, and count as unknown."
        corpus.notes.append(f"{note} The first: {escape_text(misaligned[0])}.")


def require_annotations(corpus: Corpus) -> None:
    """Raise an error that names the likely cause if there is no span and no intent.

    corpus: The corpus to check.
    """
    if corpus.has_intents or any(doc.spans.get(corpus.key) for doc in corpus.docs):
        return
    if misaligned := corpus.misaligned:
        cause = f"Its spans start or end inside tokens. The first: {escape_text(misaligned[0])}."
    elif not any(corpus.key in doc.spans for doc in corpus.docs):
        cause = "No text is annotated. If the spans are in another field, name it with --column."
    else:
        cause = (
            "Its texts are all O or unknown. The export may be of unannotated texts or of another "
            "kind of task, or its labels may be in another field or column: name it with --column."
        )
    summary = "it has no annotations: no labelled spans and no intents."
    raise CorpusError(corpus.path, " ".join([summary, cause, *corpus.notes[:_MAX_LISTED]]))


def _read_records(source: Source, files: list[Path]) -> Iterator[Record]:
    names = []
    for file in files:
        for path in () if has_unsupported_suffix(file) else (file, *list_companion_files(file)):
            check_file_size(path)
        with source.guard_part(len(files)):
            yield from read_file(source.copy_for_path(file))
            names.append(file.name)
    if len(names) > 1:
        listed = ", ".join(names[:_MAX_LISTED]) + " and more" * (len(names) > _MAX_LISTED)
        source.notes.append(f"{source.path}: read {len(names)} files as one corpus: {listed}.")


def _check_nesting(records: list[Record]) -> bool:
    """Return whether the records hold clauses, and raise if only some of them do."""
    locations = {not isinstance(r, TextRecord) and r.nested: r.location for r in records}
    if len(locations) > 1:
        problem = f"these are clauses, but {locations[False]} holds chunks."
        raise CorpusError(locations[True], problem)
    return True in locations


def _add_records(corpus: Corpus, records: list[Record], nlp: Language, split_tokens: bool) -> None:
    zero_cats = dict.fromkeys(sorted({record.intent for record in records if record.intent}), 0.0)
    if len(zero_cats) > MAX_DENSE_INTENTS:
        zero_cats = {}
        note = f"it has over {MAX_DENSE_INTENTS} intents, so each Doc's `cats` holds only its own."
        corpus.add_note(f"{note} spaCy's textcat would treat the others as missing, not as 0.")
    for record in records:
        if isinstance(record, TextRecord):
            if len(record.text) > MAX_TEXT_LENGTH:
                problem = f"the text is over the limit of {MAX_TEXT_LENGTH:,} characters. Split it."
                raise CorpusError(record.location, problem)
            doc, misaligned = docs.build_doc_from_text(nlp, record, corpus.key, split_tokens)
            corpus.misaligned += misaligned
        elif record.words:
            doc = docs.build_doc_from_tokens(nlp, record, corpus.key)
        else:
            continue
        if record.intent:
            doc.cats = zero_cats | {record.intent: 1.0}
        if corpus.synonyms:
            docs.set_synonyms(doc, corpus.key, corpus.synonyms)
        corpus.add_doc(doc, record.location)


def _select_annotation(corpus: Corpus, spans_key: str | None, column: str | None) -> None:
    """Choose which of a DocBin's annotations is gold, and copy it to `corpus.key`."""
    names = docs.list_annotation_names(corpus.docs)
    if spans_key is None and column in (None, CLAUSES_KEY) and CLAUSES_KEY in names:
        corpus.key = CLAUSES_KEY
    name = column or corpus.key
    if name == TREE_COLUMN and name not in names and corpus.is_parsed:
        return
    if name not in names and names:
        if column or len(names) > 1:
            problem = f"there are no spans under '{name}', but there are under {', '.join(names)}."
            raise CorpusError(corpus.path, f"{problem} Pick one with --column.")
        name = names[0]
        corpus.add_note(f"reading the spans from '{name}'.")
    groups = (doc.spans[name] for doc in corpus.docs if name in doc.spans)
    corpus.nested = any(is_nested(name, group.attrs) for group in groups)
    if corpus.nested and spans_key is None:
        corpus.key = CLAUSES_KEY
    if name != corpus.key:
        for doc in corpus.docs:
            docs.copy_annotation(doc, name, corpus.key)
