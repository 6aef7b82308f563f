"""Running a pipeline over input records, and formatting its predictions."""

import gc
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import spacy
from spacy.language import Language
from spacy.tokens import Doc, DocBin

from ..compat import cache_msgpack_codecs, concatenate_doc_bins
from ..display import html, text
from ..display.sentences import iterate_display_sentences
from ..errors import NeuralChunkError
from ..io.files import write_output
from ..phrases import extract_opinions, key_phrases, verb_groups
from ..pipeline import loading
from ..pipeline.base import find_component, get_span_pipes
from ..spans.chunks import get_flat_key
from ..text.tokenization import tokenize_text
from . import table_output
from .inputs import InputRecord, RecordReader, batch_records
from .workers import map_in_order

FIELDS_KEY = "fields"  # the `Doc.user_data` key for the fields of a JSON record or table row
# A vocab never releases a string, so the pipeline is reloaded after this many new ones.
_MAX_NEW_STRINGS = 100_000
_PHRASE_FIELDS = KEY_PHRASES, VERB_GROUPS = "key_phrases", "verb_groups"
_SENTENCE_FORMATTERS = {
    "brackets": text.format_brackets,
    "conll": text.format_conll,
    "html": html.format_html,
}


@dataclass
class ChunkJob:
    """Converts a batch of records to output bytes. It is pickled without its pipeline.

    model: A pipeline's directory or package name, or None for the bundled chunker.
    clauses: Whether to add the bundled clause finder if the pipeline has none.
    output_format: brackets, conll, jsonl, csv, html or spacy.
    gpu_id: The GPU to use, or -1 for the CPU.
    n_workers: The number of processes, as for `map_in_order`.
    phrases: Whether to output key phrases, verb groups and, in English, opinions.
    """

    model: str | None
    clauses: bool
    output_format: str
    gpu_id: int = -1
    n_workers: int | None = None
    phrases: bool = False
    _nlp: Language | None = field(default=None, repr=False)
    _max_strings: int = 0

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_nlp": None}

    @property
    def nlp(self) -> Language:
        """The pipeline, loaded on first use and reloaded when its vocab has grown too large."""
        if self._nlp is None or len(self._nlp.vocab.strings) > self._max_strings:
            self._nlp = None
            gc.collect()  # reference cycles would keep the old pipeline in memory
            self._nlp = self._load_pipeline()
            self._max_strings = len(self._nlp.vocab.strings) + _MAX_NEW_STRINGS
        return self._nlp

    @property
    def spans_keys(self) -> list[str]:
        """The span groups in the output."""
        keys = []
        for pipe in get_span_pipes(self.nlp):
            keys.append(pipe.spans_key)
            if pipe.nested and self.output_format not in _SENTENCE_FORMATTERS:
                keys.append(get_flat_key(pipe.spans_key))
        if self.phrases and self.output_format == "csv":
            keys.remove(self.phrase_key)  # its rows would duplicate the phrases
        return keys

    @property
    def phrase_key(self) -> str:
        """The span group that the phrase functions read."""
        return _get_phrase_key(self.nlp)

    @property
    def added_fields(self) -> list[str]:
        """The names of the lists that are added to a JSON record, and are never renamed."""
        return [*self.spans_keys, *_PHRASE_FIELDS] if self.phrases else self.spans_keys

    @property
    def intents(self) -> list[str]:
        """The intents that the pipeline can predict."""
        return [intent for pipe in get_span_pipes(self.nlp) for intent in pipe.intents]

    @property
    def keys_with_values(self) -> list[str]:
        """The span groups whose spans have canonical values."""
        pipes = get_span_pipes(self.nlp)
        return [pipe.spans_key for pipe in pipes if pipe.checkpoint.vocabulary.lexicon.synonyms]

    def _load_pipeline(self) -> Language:
        loading.use_gpu(self.gpu_id)
        model = self.model
        nlp = loading.load_pipeline(model) if model else spacy.blank("en")
        if not model:
            loading.add_bundled_component(nlp, nested=False)
        if self.clauses and not any(pipe.nested for pipe in get_span_pipes(nlp)):
            loading.add_bundled_component(nlp, nested=True)
        if not get_span_pipes(nlp):
            raise NeuralChunkError(f"--model {model} has no neural_chunker or clause_finder.")
        if self.phrases:  # `set_tags` runs the syntax heads once per batch, not once per Doc
            find_component(nlp, False, _get_phrase_key(nlp), model).set_tags = True
        loading.add_language_tokenizer_rules(nlp)
        return nlp

    def annotate_texts(self, texts: Iterable[str]) -> list[Doc]:
        """Tokenize and annotate texts.

        texts: One string for each Doc.
        """
        nlp = self.nlp
        return list(nlp.pipe(tokenize_text(nlp, text) for text in texts))

    def iterate_results(self, batch: list[InputRecord]) -> Iterator[dict[str, object]]:
        """Yield the JSON fields that hold each record's predictions.

        batch: The records to annotate.
        """
        keys, phrase_key = self.spans_keys, self.phrase_key if self.phrases else None
        intents, keys_with_values = self.intents, self.keys_with_values
        docs = self.annotate_texts(record.text for record in batch)
        for record, doc in zip(batch, docs, strict=True):
            result = text.build_intent_fields(doc, intents) if intents else {}
            for key in keys:
                has_values = key in keys_with_values
                result[key] = text.build_span_records(doc, record.text, key, with_values=has_values)
            if phrase_key:
                result[KEY_PHRASES] = [phrase.to_dict() for phrase in key_phrases(doc, phrase_key)]
                result[VERB_GROUPS] = [group.to_dict() for group in verb_groups(doc, phrase_key)]
                if doc.lang_ == "en":
                    opinions = extract_opinions(doc, phrase_key)
                    result[text.OPINIONS] = [opinion.to_dict() for opinion in opinions]
            yield result

    def __call__(self, batch: list[InputRecord]) -> bytes:
        """Return the output for `batch`: text, a DocBin, or pickled row groups for csv."""
        texts, json_lines = [r.text for r in batch], [r.json_line for r in batch]
        if self.output_format == "jsonl":
            results = self.iterate_results(batch)
            return "".join(map(text.format_json_line, texts, json_lines, results)).encode()
        if self.output_format == "csv":
            results = self.iterate_results(batch)
            return pickle.dumps(list(map(table_output.build_row_group, batch, results)))
        keys, docs = self.spans_keys, self.annotate_texts(texts)
        if self.output_format == "spacy":
            for doc, json_line in zip(docs, json_lines, strict=True):
                # Stored as JSON text, since msgpack cannot hold every number that JSON can.
                doc.user_data = {FIELDS_KEY: json_line.strip()} if json_line else {}
            with cache_msgpack_codecs():
                return DocBin(docs=docs, store_user_data=True).to_bytes()
        sentences = iterate_display_sentences(docs, keys, self.intents)
        return "".join(map(_SENTENCE_FORMATTERS[self.output_format], sentences)).encode()


def _get_phrase_key(nlp: Language) -> str:
    """Return the span group that key phrases and verb groups are built from."""
    for pipe in get_span_pipes(nlp):
        if not pipe.nested and "NP" in pipe.labels:
            return pipe.spans_key
    raise NeuralChunkError(
        "Phrases and terms need a chunker with the label NP, and --model has none."
    )


def chunk_inputs(
    job: ChunkJob, reader: RecordReader, source: list[Path] | str, output: Path | None, quiet: bool
) -> None:
    """Chunk all the records of `source`, and write the output.

    job: The pipeline and output format.
    reader: Reads the records.
    source: Files and directories, or a string that is itself the input.
    output: The output file, or None for standard output.
    quiet: Whether to hide the progress bar.
    """
    sources = reader.select_sources(source, output)
    added_fields = job.added_fields  # loads the model, so an invalid one fails before any reading
    reader.reserved_fields = added_fields if job.output_format == "jsonl" else ()
    records = reader.read_sources(sources, quiet=quiet)
    spool_directory = output.parent if output and output.parent.is_dir() else None
    write_output(chunk_records(job, records, spool_directory), output)
    reader.skipped.log_total()


def chunk_records(
    job: ChunkJob, records: Iterable[InputRecord], spool_directory: Path | None
) -> Iterator[bytes]:
    """Yield the output as consecutive byte strings.

    job: The pipeline and output format.
    records: The input records.
    spool_directory: Where csv and spacy output is buffered, or None for the system's default.
    """
    parts = map_in_order(job, batch_records(records), job.n_workers)
    if job.output_format == "spacy":
        yield from concatenate_doc_bins(chain([job([])], parts), spool_directory)
    elif job.output_format == "csv":
        columns = ["label", "score"] if job.spans_keys else []
        columns += ["value"] if job.keys_with_values else []
        columns += [text.INTENT, text.INTENT_SCORE] if job.intents else []
        columns += table_output.PHRASE_COLUMNS if job.phrases else []
        yield from table_output.concatenate_tables(parts, columns, spool_directory)
    elif job.output_format == "html":
        yield from chain([html.PAGE_START.encode()], parts, [html.PAGE_END.encode()])
    else:
        yield from parts
