"""Size limits on corpus files, checked before a file is loaded into memory."""

import zlib
from pathlib import Path

from ..errors import CorpusError
from ..io.files import get_format_suffix, open_input_file

MAX_TEXT_LENGTH = 5_000_000  # characters in a text, and bytes in a line that is not JSON
# These three apply only to compressed data: each rises with the size of the file on disk.
MAX_JSON_LINE_BYTES = 100_000_000
MAX_DECOMPRESSED_BYTES = 250_000_000
MAX_ITEM_COUNT = 20_000_000  # lines, or values in a Parquet file
MAX_COMPRESSION_RATIO = 100
_BLOCK_BYTES = 1 << 20  # below MAX_TEXT_LENGTH, so an overlong line always crosses a block boundary
_DEFLATE_BLOCK_BYTES = 1 << 13  # deflate expands at most about 1,000 times
_BINARY_SUFFIXES = (".parquet", ".arrow", ".feather", ".xlsx")
_PADDING = b" \t\r\n\x00\xef\xbb\xbf\xfe\xff"  # whitespace and byte-order marks, in any UTF


def check_decompressed_size(path: Path, byte_count: int, item_count: int = 0) -> None:
    """Raise if a file expands beyond the limits for its size on disk.

    path: The file.
    byte_count: The number of decompressed bytes so far.
    item_count: The number of lines or Parquet values so far.
    """
    disk_bytes = path.stat().st_size
    for count, limit, unit in (
        (byte_count, max(MAX_DECOMPRESSED_BYTES, MAX_COMPRESSION_RATIO * disk_bytes), "bytes"),
        (item_count, max(MAX_ITEM_COUNT, 2 * disk_bytes), "lines or values"),
    ):
        if count > limit:
            problem = f"it decompresses to more than the limit of {limit:,} {unit}. Split it."
            raise CorpusError(path, problem)


def check_file_size(path: Path) -> None:
    """Check a file's decompressed size and line lengths in constant memory.

    path: The file. A pipe is not checked, since it can be read only once.
    """
    if not path.is_file():
        return
    check_lines = get_format_suffix(path) not in _BINARY_SUFFIXES
    byte_count = line_count = line_bytes = 0
    max_json_bytes, first_byte = max(MAX_JSON_LINE_BYTES, path.stat().st_size), b""
    with open_input_file(path) as (stream, _):
        while block := stream.read(_BLOCK_BYTES):
            byte_count += len(block)
            if check_lines:
                first_byte = first_byte or block.lstrip(_PADDING)[:1]
                limit = max_json_bytes if first_byte in (b"[", b"{") else MAX_TEXT_LENGTH
                newline = b"\n" if b"\n" in block else b"\r"
                head, separator, _tail = block.partition(newline)
                line_bytes += len(head)
                if line_bytes > limit:
                    problem = f"the line is over the limit of {limit:,} bytes. Split it."
                    raise CorpusError(f"{path}, line {line_count + 1}", problem)
                if separator:
                    line_bytes = len(block) - block.rindex(newline) - 1
                    line_count += block.count(newline)
            check_decompressed_size(path, byte_count, line_count)


def check_doc_bin_size(path: Path, data: bytes) -> None:
    """Check a DocBin's decompressed size, since spaCy would decompress it in a single call.

    path: The `.spacy` file.
    data: Its contents, which are one zlib stream.
    """
    decompressor, byte_count = zlib.decompressobj(), 0
    for start in range(0, len(data), _DEFLATE_BLOCK_BYTES):
        byte_count += len(decompressor.decompress(data[start : start + _DEFLATE_BLOCK_BYTES]))
        check_decompressed_size(path, byte_count)
