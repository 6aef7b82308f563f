"""Reading possibly compressed input files, and writing output atomically."""

import bz2
import gzip
import io
import lzma
import os
import re
import shutil
import stat
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, BinaryIO, cast

from ..errors import CorpusError, NeuralChunkError

STANDARD_STREAM = Path("-")
_ESCAPED_BYTE = re.compile("[\ud800-\udfff]")
_COMPRESSION = {".gz": gzip, ".xz": lzma, ".bz2": bz2}


def get_format_suffix(path: Path) -> str:
    """Return the lowercase suffix before any compression suffix: `.jsonl` for `a.JSONL.gz`.

    path: The file, which need not exist.
    """
    return (path.with_suffix("") if path.suffix.lower() in _COMPRESSION else path).suffix.lower()


def _wrap_compression(file: BinaryIO, path: Path, mode: str) -> AbstractContextManager[BinaryIO]:
    """Wrap `file` in the codec that the suffix of `path` selects, if any."""
    library = _COMPRESSION.get(path.suffix.lower())
    if library is gzip and mode == "wb":  # the default level is slower than chunking
        return cast(BinaryIO, gzip.GzipFile(path.stem, mode, compresslevel=3, fileobj=file))
    return library.open(file, mode) if library else nullcontext(file)


class _BoundedFile(io.FileIO):
    """Reads only up to the file's size when opened, so output appended to it is not read back."""

    def __init__(self, path: Path) -> None:
        super().__init__(os.fspath(path))
        status = os.fstat(self.fileno())
        self._size = status.st_size if stat.S_ISREG(status.st_mode) else 0

    def readinto(self, buffer: Any) -> int | None:
        if self._size:  # 0 is an unknown size, as of a pipe
            buffer = memoryview(buffer)[: max(self._size - self.tell(), 0)]
        return super().readinto(buffer)


@contextmanager
def open_input_file(path: Path) -> Iterator[tuple[BinaryIO, BinaryIO]]:
    """Open a file for binary reading. I/O and decompression errors become a CorpusError.

    path: The file, or `-` for standard input.
    Yields the decompressed stream and the underlying file, whose position measures progress.
    """
    check_inputs_are_not_redirected(path)
    is_stdin = path == STANDARD_STREAM
    opened = nullcontext(sys.stdin.buffer) if is_stdin else io.BufferedReader(_BoundedFile(path))
    with opened as file:
        try:
            with _wrap_compression(file, path, "rb") as stream:
                yield stream, file
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            raise CorpusError(path, f"it is cut short or cannot be read ({error}).") from None


def read_file_bytes(path: Path) -> bytes:
    """Return the decompressed contents of a file.

    path: The file, or `-` for standard input.
    """
    with open_input_file(path) as (stream, _):
        return stream.read()


def read_file_lines(path: Path, encoding: str) -> list[str]:
    """Return a file's lines without line endings. Raise for the first that cannot be decoded.

    path: The file, or `-` for standard input.
    encoding: Its text encoding.
    """
    with open_input_file(path) as (stream, _):
        lines = list(scan_lines(stream, path, encoding))
    if errors := [line for line in lines if isinstance(line, CorpusError)]:
        raise errors[0]
    return [str(line).rstrip("\n") for line in lines]


def scan_lines(
    stream: BinaryIO, name: object, encoding: str, max_length: int = sys.maxsize - 1
) -> Iterator[str | CorpusError]:
    """Yield each line without a byte-order mark, or an error if it is undecodable or too long.

    stream: The binary input, which is left open.
    name: The name of the input in error messages.
    encoding: Its text encoding.
    max_length: The maximum number of characters in a line. A longer one is never held in memory.
    """
    try:
        text = io.TextIOWrapper(stream, encoding=encoding, errors="surrogateescape")
    except LookupError:
        raise NeuralChunkError(f"--encoding: there is no encoding named '{encoding}'.") from None
    number = 1

    def make_decode_error(detail: object = "") -> CorpusError:
        problem = f"this is not {encoding.upper()} text{detail and f' ({detail})'}."
        hint = "Set --encoding to the file's encoding (on Windows, often cp1252 or utf-16)."
        return CorpusError(f"{name}, line {number}", f"{problem} {hint}")

    try:
        while line := text.readline(max_length + 1):
            if len(line) > max_length and not line.endswith("\n"):
                problem = f"the record is over the limit of {max_length:,} characters. Split it."
                yield CorpusError(f"{name}, line {number}", problem)
                while line and not line.endswith("\n"):
                    line = text.readline(max_length)
            elif "\x00" in line:
                yield make_decode_error("it holds a NUL character")
            elif not line.isascii() and _ESCAPED_BYTE.search(line):
                yield make_decode_error()
            else:
                yield line.lstrip("\ufeff")
            number += 1
    except UnicodeError as error:  # the decoder cannot resynchronize
        raise make_decode_error(error if type(error) is UnicodeError else "") from None
    finally:
        if not text.closed:
            text.detach()  # the caller closes `stream`


def walk_files(directory: Path, log_message: Callable[[str], None]) -> Iterator[Path]:
    """Yield the non-hidden files recursively, sorted by name and following symbolic links.

    directory: The root. No directory is visited twice.
    log_message: Receives a message for each entry that is skipped.
    """
    visited = set(directory.resolve().parents)

    def visit_path(path: Path) -> Iterator[Path]:
        if stream_name := _find_redirected_stream(path):
            log_message(f"Left out {path}: {stream_name} is redirected to it.")
        elif path.is_file():
            yield path
        elif not path.is_dir():
            log_message(f"Left out {path}: it is a broken link, or not a file.")
        elif path.resolve() in visited:
            log_message(f"Left out {path}: it leads back to a parent or already read directory.")
        else:
            visited.add(path.resolve())
            for child in sorted(path.iterdir()):
                if not child.name.startswith("."):
                    yield from visit_path(child)

    return visit_path(directory)


class _Replacement:
    """A reversible move of `new` onto `target`. `new` is in a hidden directory next to `target`."""

    def __init__(self, target: Path) -> None:
        check_writable(target)
        self.target = target = Path(os.path.realpath(target))
        target.parent.mkdir(parents=True, exist_ok=True)
        self._directory = Path(tempfile.mkdtemp(dir=target.parent, prefix=f".{target.name[:40]}."))
        self.new, self._backup = self._directory / "new", self._directory / "old"
        self._is_started = False

    def replace_target(self) -> None:
        if self.target.exists():
            if self.target.is_dir() != self.new.is_dir():
                raise _make_conflict_error(self.target)
            if self.target.is_file():
                shutil.copymode(self.target, self.new)
        self._is_started = True
        if self.target.exists():
            try:
                self._backup.hardlink_to(self.target)  # the file's replacement stays atomic
            except OSError:  # a directory, or a file system without hard links
                self.target.rename(self._backup)
        self.new.replace(self.target)

    def restore_target(self) -> None:
        """Undo `replace_target`, even if it was interrupted at any point."""
        if self._is_started and self.target.exists() and not self.new.exists():
            self.target.rename(self.new)
        if self._backup.exists():
            self._backup.replace(self.target)

    def remove_temporary_files(self) -> None:
        shutil.rmtree(self._directory, ignore_errors=True)


def _make_conflict_error(path: Path) -> NeuralChunkError:
    expected, actual = ("file", "directory") if path.is_dir() else ("directory", "file")
    problem = f"expected a {expected}, found a {actual}. Remove it or choose another path."
    return NeuralChunkError(f"Cannot write {path}: {problem}")


_pending: ContextVar[list[_Replacement] | None] = ContextVar("pending", default=None)


def _commit_replacements(replacements: list[_Replacement]) -> None:
    try:
        for replacement in replacements:
            replacement.replace_target()
    except BaseException:
        # An entry whose rollback fails is not cleaned up, so that its backup survives.
        while replacements:
            replacement = replacements.pop()
            replacement.restore_target()
            replacement.remove_temporary_files()
        raise


@contextmanager
def write_together() -> Iterator[None]:
    """Make the `write_atomically` and `write_output` calls in the block one transaction.

    Each target keeps its old contents until the block ends. A nested block joins the outer one.
    """
    if _pending.get() is not None:
        yield
        return
    replacements: list[_Replacement] = []
    token = _pending.set(replacements)
    try:
        yield
        _commit_replacements(replacements)
    finally:
        _pending.reset(token)
        for replacement in replacements:
            replacement.remove_temporary_files()


@contextmanager
def write_atomically(target: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or directory, and move it onto `target` on success.

    target: The final path. A device or a pipe is yielded itself.
    """
    if target.exists() and not (target.is_file() or target.is_dir()):
        yield target  # a device or a pipe must not be replaced
        return
    replacement = _Replacement(target)
    try:
        yield replacement.new
        replacement.new.stat()  # raises if the block wrote nothing
    except BaseException:
        replacement.remove_temporary_files()
        raise
    with write_together():
        cast(list[_Replacement], _pending.get()).append(replacement)


def write_output(parts: Iterable[str | bytes], output: Path | None) -> None:
    """Write to standard output, or atomically to a file that is compressed as its suffix says.

    parts: The contents. Strings are encoded as UTF-8.
    output: The file. None or `-` is standard output.
    """
    encoded = (part.encode() if isinstance(part, str) else part for part in parts)
    if output is None or output == STANDARD_STREAM:
        for part in encoded:
            sys.stdout.buffer.write(part)
            sys.stdout.buffer.flush()
        return
    if output.is_dir():
        raise _make_conflict_error(output)
    if (descriptor := _find_descriptor(output)) is not None:
        with open(descriptor, "wb", closefd=False) as file:
            file.writelines(encoded)
        return
    with write_atomically(output) as temporary_path, temporary_path.open("wb") as file:
        with _wrap_compression(file, output, "wb") as stream:
            stream.writelines(encoded)
        if temporary_path.is_file():  # some file systems report a full disk only on fsync
            file.flush()
            os.fsync(file.fileno())


def _find_descriptor(path: Path) -> int | None:
    """Return the descriptor of a path such as /dev/stdout. Reopening it would truncate its file."""
    while path.parent.resolve() != Path("/dev/fd").resolve():
        if not (path.is_symlink() and path.exists()):
            return None
        path = path.parent / path.readlink()
    return int(path.name) if path.name.isdigit() else None


def check_writable(path: Path) -> None:
    """Raise if an existing path is read-only, since an atomic rename would still replace it.

    path: The output. Its mode bits are checked too, because `os.access` is always true for root.
    """
    if path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
        raise NeuralChunkError(f"{path} is read-only. Make it writable or choose another path.")


def check_output_is_not_input(output: Path | None, *inputs: Path | None) -> None:
    """Raise if an output would replace a file that the same command reads or writes.

    output: The output path. None and `-` always pass.
    inputs: The command's other paths. None is ignored.
    """
    if output is None or output == STANDARD_STREAM:
        return
    if (file_id := _get_file_id(output)) and file_id in map(_get_file_id, filter(None, inputs)):
        raise NeuralChunkError(f"{output} is named twice. Choose another path for the output.")


def check_inputs_are_not_redirected(*inputs: Path) -> None:
    """Raise if standard output or standard error is redirected to an input file.

    inputs: The input paths. `-` is standard input.
    """
    for path in inputs:
        if stream_name := _find_redirected_stream(path):
            name = "standard input" if path == STANDARD_STREAM else path
            raise CorpusError(name, f"it is also the {stream_name}. Redirect that to another file.")


def _find_redirected_stream(path: Path) -> str | None:
    """Return the name of the output stream that writes to the regular file `path`, if any."""
    for descriptor, stream_name in ((1, "standard output"), (2, "standard error")):
        with suppress(OSError):  # a closed descriptor
            status = os.fstat(descriptor)
            if _get_file_id(path) == (status.st_dev, status.st_ino):
                return stream_name
    return None


def _get_file_id(path: Path) -> object:
    """Return a key shared by all paths to one file, or None for a terminal or a pipe."""
    if path != STANDARD_STREAM and not path.exists():
        return os.path.realpath(path)
    status = os.fstat(0) if path == STANDARD_STREAM else path.stat()
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
