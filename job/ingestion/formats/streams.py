"""Opens a plain or gzipped file as a binary or text stream."""

import codecs
import gzip
import io
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TextIO, cast

import chardet

from job.ingestion import limits
from job.ingestion.errors import translate_parser_errors
from shared.domain.errors import InvalidFileError
from shared.i18n.messages import build_message

UNSUPPORTED_ENCODING = build_message("encoding_unsupported")
ZIP_SIGNATURE = b"PK\x03\x04"

_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "iso8859-1", "cp1250", "cp1251", "cp932"),
)
_CP1252_NAMES = ("Windows-1252", "ISO-8859-1")
"""chardet reports the second for a file with one of the five bytes that Windows-1252 lacks."""
_CP1252_PRIOR = 0.02
"""Added to the confidence of Windows-1252, so that a short file has "£5" and not "Ł5"."""
_CHUNK_SIZE = 1 << 16


@contextmanager
def open_decompressed(path: Path) -> Iterator[BinaryIO]:
    """Open `path` after verifying its size and gzip checksum.

    Verifying first prevents model costs for the rows of a corrupt file.
    """
    limits.enforce_limit(path.stat().st_size, limits.MAX_FILE_BYTES, "unit_bytes")
    with ExitStack() as stack:
        stream: BinaryIO = stack.enter_context(path.open("rb"))
        for _ in range(2):  # A .gz that was uploaded with gzip encoding is compressed twice.
            if read_signature(stream).startswith(b"\x1f\x8b"):
                stream = cast(
                    BinaryIO, stack.enter_context(gzip.GzipFile(fileobj=stream, mode="rb"))
                )
                with translate_parser_errors(gzip.BadGzipFile, EOFError, zlib.error):
                    while stream.read(_CHUNK_SIZE * 16):
                        limits.enforce_limit(
                            stream.tell(), limits.MAX_FILE_BYTES, "unit_decompressed_bytes"
                        )
                stream.seek(0)
        yield stream


@contextmanager
def open_seekable(stream: BinaryIO) -> Iterator[BinaryIO]:
    """Provide random access to `stream`. Seeking back in gzip restarts the decompression."""
    if not isinstance(stream, gzip.GzipFile):
        yield stream
        return
    with tempfile.TemporaryFile() as temporary_file:
        shutil.copyfileobj(stream, temporary_file)
        temporary_file.seek(0)
        yield temporary_file


def read_signature(stream: BinaryIO) -> bytes:
    signature = stream.read(8)
    stream.seek(0)
    return signature


def open_text(stream: BinaryIO, encoding: str | None) -> TextIO:
    """Decode `stream`. Invalid bytes become surrogates, so that only their row is rejected."""
    encoding = codecs.lookup(encoding or _detect_encoding(stream)).name
    stream.seek(0)
    text = io.TextIOWrapper(
        stream,
        encoding="utf-8-sig" if encoding == "utf-8" else encoding,
        errors="surrogatepass" if encoding.startswith("utf-16") else "surrogateescape",
        newline="\n",
    )
    first_line_break = re.search(r"\r*\n|\r", text.read(_CHUNK_SIZE))
    text.seek(0)
    if first_line_break and first_line_break[0] == "\r":
        text.reconfigure(newline=None)
    return text


def _detect_encoding(stream: BinaryIO) -> str:
    """Return the encoding of the first two chunks of `stream` that are not plain ASCII."""
    chunks = iter(lambda: stream.read(_CHUNK_SIZE), b"")
    data = b"".join(islice((chunk for chunk in chunks if not chunk.isascii() or b"\0" in chunk), 2))
    # chardet rules out UTF-8 at the first invalid byte, which would garble every other row.
    valid_text = data.decode(errors="ignore")
    valid_size = len(valid_text.encode())
    if b"\0" not in data and valid_size - len(valid_text) >= len(data) - valid_size:
        return "utf-8"
    encoding = max(
        chardet.detect_all(
            data, ignore_threshold=True, prefer_superset=True, include_encodings=_ENCODINGS
        ),
        key=lambda guess: (
            guess["confidence"] + _CP1252_PRIOR * (guess["encoding"] in _CP1252_NAMES)
        ),
    )["encoding"]
    if encoding is None:
        raise InvalidFileError(UNSUPPORTED_ENCODING)
    return "cp1252" if encoding in _CP1252_NAMES else encoding


def iter_lines(text: TextIO) -> Iterator[str]:
    """Yield each line with its terminator, or an empty string for a line over the row limit."""
    limit = limits.MAX_ROW_CHARACTERS
    while line := text.readline(limit):
        if len(line) == limit:
            while line and not line.endswith("\n"):
                line = text.readline(limit)
            line = ""
        yield line
