"""Building gold Docs from records, and reading and writing DocBins."""

import os
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import groupby
from pathlib import Path

from spacy.language import Language
from spacy.parts_of_speech import IDS as UNIVERSAL_TAGS
from spacy.tokens import Doc, DocBin, Span, Token
from spacy.vocab import Vocab

from ..compat import cache_msgpack_codecs
from ..dependency_rules.chunks import derive_chunks, has_universal_relations
from ..dependency_rules.parses import is_parsed
from ..errors import CorpusError
from ..io.batching import iterate_batches
from ..io.files import write_atomically
from ..io.locations import Location
from ..spans.alignment import describe_conflicts
from ..spans.chunks import CHUNKS_KEY, UNKNOWN, Chunk, get_unknown_key, sort_outermost_first
from ..spans.groups import NESTED
from ..text.token_splits import UNSPACED, split_tokens_at
from ..text.tokenization import tokenize_text
from .formats.records import TextRecord, TokenRecord
from .limits import check_doc_bin_size

ENTITIES = "ents"
_LOCATION_KEY = "neuralchunk_location"  # in `Doc.user_data`
_TOKENS_PER_BATCH = 50_000
_UNSPACED_LANGUAGES = ("zh", "ja", "th")


def set_gold_spans(
    doc: Doc, key: str, chunks: Iterable[Chunk], values: Mapping[Chunk, str] | None = None
) -> None:
    """Store gold spans in a Doc. Those labelled `UNKNOWN` go to a separate group.

    doc: The Doc to modify.
    key: The span group.
    chunks: The spans, as token offsets.
    values: Canonical values, stored as the spans' `kb_id`.
    """
    values, chunks = values or {}, sort_outermost_first(chunks)
    spans = [Span(doc, *chunk, kb_id=values.get(chunk, 0)) for chunk in chunks]
    doc.spans[key] = [span for span in spans if span.label_ != UNKNOWN]
    if unknown := [span for span in spans if span.label_ == UNKNOWN]:
        doc.spans[get_unknown_key(key)] = unknown


def list_gold_spans(doc: Doc, key: str) -> list[Span]:
    """Return the spans that `set_gold_spans` stored, including those labelled `UNKNOWN`.

    doc: The gold Doc.
    key: The span group, which must exist.
    """
    return [*doc.spans[key], *doc.spans.get(get_unknown_key(key), ())]


def set_tree_chunks(docs: Iterable[Doc], key: str) -> bool:
    """Derive gold chunks from dependency trees.

    docs: The Docs to modify. Those without a parse are skipped.
    key: The span group to write.
    Returns False, and changes nothing, if no Doc has Universal Dependencies relations.
    """
    parsed_docs = list(filter(is_parsed, docs))
    if not parsed_docs or not has_universal_relations(parsed_docs):
        return False
    for batch in iterate_batches(parsed_docs, len, _TOKENS_PER_BATCH, _TOKENS_PER_BATCH):
        for doc, chunks in zip(batch, derive_chunks(batch), strict=True):
            set_gold_spans(doc, key, chunks)
    return True


def build_doc_from_tokens(nlp: Language, record: TokenRecord, key: str) -> Doc:
    """Build a gold Doc from a tokenized sentence.

    nlp: Supplies the vocab and the language.
    record: The words and their annotation.
    key: The span group for `record.spans`.
    """
    parse = record.parse._asdict() if record.parse else {}
    if parse:
        parse["pos"] = [pos if pos in UNIVERSAL_TAGS else "" for pos in parse["pos"]]
    words, spaces = record.words, record.spaces or _infer_spaces(nlp.lang, record.words)
    if not parse.get("heads"):  # otherwise the tree defines the sentence
        parse["sent_starts"] = [i == 0 for i in range(len(words))]
    doc = Doc(nlp.vocab, words, spaces, tags=record.pos_tags, **parse)
    if record.given_chunks is not None:
        set_gold_spans(doc, CHUNKS_KEY, record.given_chunks)
    if record.spans is not None:
        set_gold_spans(doc, key, record.spans, record.values)
        doc.spans[key].attrs = {NESTED: True} if record.nested else {}
    return doc


def _infer_spaces(lang: str | None, words: list[str]) -> list[bool] | None:
    """Return all False for a language or script without spaces, and otherwise None (unknown)."""
    n_unspaced = sum(not word.isascii() and bool(UNSPACED.search(word)) for word in words)
    is_unspaced = lang in _UNSPACED_LANGUAGES or 2 * n_unspaced > len(words)
    return [False] * len(words) if is_unspaced else None


def build_doc_from_text(
    nlp: Language, record: TextRecord, key: str, split_tokens: bool = False
) -> tuple[Doc, list[str]]:
    """Tokenize a text, and align its character spans with the tokens.

    nlp: Supplies the tokenizer.
    record: The text and its annotation.
    key: The span group for `record.spans`.
    split_tokens: Whether to split a token at a span boundary that a tokenizer can learn: "500|ml".
    Returns the Doc, and a description of each misaligned span. Those spans count as unknown.
    """
    doc = tokenize_text(nlp, record.text)
    if record.spans is None:
        return doc, []
    spans = {_strip_whitespace(record.text, span): span for span in record.spans}
    if split_tokens:
        doc = split_tokens_at(doc, {offset for start, end, _ in spans for offset in (start, end)})
    chunks, values, misaligned = [], {}, []
    for (start, end, label), original in spans.items():
        span = doc.char_span(start, end, alignment_mode="expand")
        assert span is not None  # the format readers drop blank spans
        if (span.start_char, span.end_char) != (start, end):
            text = record.text[start:end]
            misaligned.append(f"{record.location}: {label} {text!r} is only part of {span.text!r}")
            label = UNKNOWN
        chunks.append(Chunk(span.start, span.end, label))
        if original in record.values:
            values[chunks[-1]] = record.values[original]
    if record.is_partial:
        annotated = {i for start, end, _ in chunks for i in range(start, end)}
        chunks += _find_unknown_runs(doc, lambda token: token.i not in annotated)
    set_gold_spans(doc, key, chunks, values)
    return doc, misaligned


def _strip_whitespace(text: str, span: Chunk) -> Chunk:
    covered = text[span.start : span.end]
    start = span.end - len(covered.lstrip())
    return Chunk(start, start + len(covered.strip()), span.label)


def keep_longest_spans(doc: Doc, key: str, *, nested: bool) -> int:
    """Resolve conflicts between gold spans in favor of the longest.

    doc: The Doc to modify.
    key: The span group.
    nested: Whether only crossing spans conflict, instead of all overlapping spans.
    Returns the number of spans dropped.
    """
    group = doc.spans.get(key)
    if group is None or not describe_conflicts(doc, key, nested=nested):
        return 0
    innermost: list[Span | None] = [None] * len(doc)  # the shortest kept span over each token
    kept = []
    for span in sorted(group, key=lambda span: (-len(span), span.start)):
        enclosing = innermost[span.start : span.end]
        if all(other is (enclosing[0] if nested else None) for other in enclosing):
            innermost[span.start : span.end] = [span] * len(span)
            kept.append(span)
    doc.spans[key] = sorted(kept, key=lambda span: (span.start, -span.end))
    doc.spans[key].attrs = {NESTED: True} if nested else {}
    return len(group) - len(kept)


def set_synonyms(doc: Doc, key: str, synonyms: Mapping[str, str]) -> None:
    """Look up a canonical value for each gold span that has none.

    doc: The Doc to modify.
    key: The span group.
    synonyms: Canonical values by lower-case text.
    """
    if spans := list(doc.spans.get(key, ())):
        values = {_make_chunk(s): s.kb_id_ or synonyms.get(s.text.lower(), "") for s in spans}
        set_gold_spans(doc, key, values, values)


def _find_unknown_runs(doc: Doc, is_unknown: Callable[[Token], bool]) -> list[Chunk]:
    runs = (list(run) for unknown, run in groupby(doc, is_unknown) if unknown)
    return [Chunk(run[0].i, run[-1].i + 1, UNKNOWN) for run in runs]


def load_docs(path: Path, vocab: Vocab) -> list[Doc]:
    """Read a DocBin, after checking its decompressed size.

    path: A `.spacy` file.
    vocab: The vocab of the new Docs.
    """
    data = path.read_bytes()
    try:
        check_doc_bin_size(path, data)
        with cache_msgpack_codecs():
            return list(DocBin().from_bytes(data).get_docs(vocab))
    except CorpusError:
        raise
    except (ValueError, KeyError, TypeError, zlib.error):
        raise CorpusError(path, "expected a complete .spacy file (a DocBin).") from None


def save_docs(
    docs: Iterable[Doc], path: Path, locations: Mapping[Doc, Location] | None = None
) -> None:
    """Write a DocBin atomically.

    docs: The Docs to write.
    path: A `.spacy` file.
    locations: Where Docs were read from, which is then stored for `pop_location`.
    """
    resolve_path = cache(lambda file: os.fsencode(file.resolve()))
    doc_bin = DocBin(store_user_data=bool(locations))
    with write_atomically(path) as temporary_path, cache_msgpack_codecs():
        for doc in docs:
            user_data, doc.user_data = doc.user_data, {}
            if locations and (location := locations.get(doc)):
                file, *fields = vars(location).values()
                doc.user_data[_LOCATION_KEY] = resolve_path(file), *fields
            doc_bin.add(doc)
            doc.user_data = user_data
        doc_bin.to_disk(temporary_path)


def pop_location(doc: Doc) -> Location | None:
    """Remove the location that `save_docs` stored, and return it if its file still exists.

    doc: A Doc from `load_docs`.
    """
    match doc.user_data.pop(_LOCATION_KEY, None):
        case [bytes(file), int(number), str(unit), str(source_line), [*merged]]:
            with suppress(OSError, TypeError, ValueError):
                spans = tuple((int(start), int(end), int(line)) for start, end, line in merged)
                if (path := Path(os.fsdecode(file))).is_file():
                    return Location(path, number, unit, source_line, spans)
    return None


def list_annotation_names(docs: Sequence[Doc]) -> list[str]:
    """List the non-empty span groups, and `ents` if there are entities.

    docs: The Docs to search.
    """
    names = {name for doc in docs for name, group in doc.spans.items() if len(group)}
    names -= {get_unknown_key(name) for doc in docs for name in doc.spans}
    return sorted(names) + ([ENTITIES] if any(doc.ents for doc in docs) else [])


def copy_annotation(doc: Doc, name: str, key: str) -> None:
    """Copy a span group, or the entities, to the gold spans.

    doc: The Doc to modify.
    name: The source: a span group, or `ents`.
    key: The span group to write. It is removed if the Doc lacks the source.
    """
    if name in doc.spans:
        spans, unknown = list_gold_spans(doc, name), []
    elif name == ENTITIES and doc.has_annotation("ENT_IOB"):
        spans, unknown = list(doc.ents), _find_unknown_runs(doc, lambda token: not token.ent_iob)
    else:
        doc.spans.pop(key, None)
        return
    chunks = [*map(_make_chunk, spans), *unknown]
    set_gold_spans(doc, key, chunks, {_make_chunk(span): span.kb_id_ for span in spans})


def _make_chunk(span: Span) -> Chunk:
    return Chunk(span.start, span.end, span.label_)
