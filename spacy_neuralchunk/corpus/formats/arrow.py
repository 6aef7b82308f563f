"""Hugging Face datasets in Parquet or Arrow, whose metadata names the integer class labels."""

from collections.abc import Iterator

from ...errors import CorpusError, require_packages
from ...io.files import read_file_bytes
from ..limits import check_decompressed_size
from .fields import TAG_FIELDS, read_fields
from .json_text import Fields, parse_json
from .labels import convert_to_tags
from .records import Record, Source

_FILE_FORMAT_MAGIC = b"ARROW1"  # the stream format has no magic number
_BATCH_ROWS = 64


def read_arrow(source: Source) -> Iterator[Record]:
    """Read a record per row.

    source: The file and the reading options.
    """
    require_packages(f"Reading {source.path}", "pyarrow", extra="tables")
    import pyarrow.parquet

    data = read_file_bytes(source.path)
    try:
        if source.suffix == ".parquet":
            reader = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
            groups = list(map(reader.metadata.row_group, range(reader.num_row_groups)))
            columns = range(reader.metadata.num_columns)
            value_counts = (sum(group.column(i).num_values for group in groups) for i in columns)
            declared_bytes = sum(group.total_byte_size for group in groups)
            check_decompressed_size(source.path, declared_bytes, max(value_counts, default=0))
            schema, batches = reader.schema_arrow, reader.iter_batches(_BATCH_ROWS)
        elif data.startswith(_FILE_FORMAT_MAGIC):
            reader = pyarrow.ipc.open_file(data)
            schema, batches = reader.schema, map(reader.get_batch, range(reader.num_record_batches))
        else:
            batches = pyarrow.ipc.open_stream(data)
            schema = batches.schema
        rows: list[Fields] = []
        byte_count = 0
        for batch in batches:
            byte_count += batch.nbytes
            check_decompressed_size(source.path, byte_count, len(rows) + batch.num_rows)
            rows += batch.to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise CorpusError(source.path, f"the file is cut short or corrupt ({error}).") from None
    list_fields = [field.name for field in schema if field.type.num_fields]
    _decode_class_labels(source, rows, (schema.metadata or {}).get(b"huggingface"), list_fields)
    source.unit = "row"
    return read_fields(source, enumerate(rows, 1))


def _decode_class_labels(
    source: Source, rows: list[Fields], metadata: bytes | None, list_fields: list[str]
) -> None:
    """Replace the class IDs in `rows` by the names in `metadata`, or by `source.labels`."""
    info = parse_json((metadata or b"{}").decode(), source.path).get("info", {})
    tag_fields = [source.column] if source.column else [*TAG_FIELDS[0], *TAG_FIELDS[1]]
    for field, feature in (info.get("features") or {}).items():
        if names := _get_class_names(feature):
            if field in tag_fields and field in list_fields:
                names = list(source.labels) or convert_to_tags(names)
            for row in (row for row in rows if field in row):
                row[field] = _decode_class_ids(row[field], names)


def _get_class_names(feature: object) -> list[str] | None:
    match feature:
        case {"names": list(names)}:
            return names
        case {"feature": inner} | [inner]:
            return _get_class_names(inner)
    return None


def _decode_class_ids(value: object, names: list[str]) -> object:
    if isinstance(value, list):
        return [_decode_class_ids(item, names) for item in value]
    return names[value] if isinstance(value, int) and 0 <= value < len(names) else value
