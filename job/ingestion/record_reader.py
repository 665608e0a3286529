"""Detects a file's format and reads its records, without interpreting their values."""

import csv
from collections.abc import Iterator
from pathlib import Path

from job.ingestion.errors import CORRUPT_FILE, attach_file_name, translate_parser_errors
from job.ingestion.formats import delimited, json_files, streams
from job.ingestion.rows import Record, Rejected
from shared.domain.errors import InvalidFileError
from shared.i18n.messages import Message, build_message
from shared.settings.input import ColumnSettings
from shared.storage import paths

_PARQUET_SIGNATURE = b"PAR1"
_WORKBOOK_SIGNATURES = (streams.ZIP_SIGNATURE, b"\xd0\xcf\x11\xe0")


def read_records(
    path: Path, name: str, column_settings: ColumnSettings | None = None
) -> Iterator[tuple[int, dict[str, object]]]:
    """Yield each row number with the row's values by column name.

    Raises `InvalidFileError` at the first rejected row.
    """
    with attach_file_name(name):
        for record in RecordReader(path, name, column_settings or ColumnSettings()):
            if isinstance(record, Rejected):
                message = build_message("file_row_invalid", row=record.row, reason=record.reason)
                raise InvalidFileError(message)
            yield record.row, dict(zip(record.header, record.values, strict=False))


class RecordReader:
    """Iterates over the records of the file at `path`. Each iteration reopens the file."""

    def __init__(self, path: Path, name: str, column_settings: ColumnSettings) -> None:
        self._path = path
        self._suffix = paths.get_format_suffix(name)
        self._is_gzip = name.lower().endswith(".gz")
        self.column_settings = column_settings
        self.warnings: list[Message] = []
        self.has_nested_records = False
        """Whether values can be objects or lists. Final once the first record has been read."""

    def __iter__(self) -> Iterator[Record | Rejected]:
        if self._suffix is None:
            message = build_message("file_format_unsupported", suffixes=tuple(paths.SUFFIXES))
            raise InvalidFileError(message)
        if self._is_gzip and not self._path.stat().st_size:
            raise InvalidFileError(CORRUPT_FILE)
        with streams.open_decompressed(self._path) as stream:
            signature = streams.read_signature(stream)
            if signature.startswith(_PARQUET_SIGNATURE) or self._suffix == ".parquet":
                from job.ingestion.formats import parquet

                self.has_nested_records = True
                with streams.open_seekable(stream) as file:
                    yield from parquet.read_records(file)
            # The suffix .xls is not conclusive: many tools use it for tab-separated text.
            elif signature.startswith(_WORKBOOK_SIGNATURES) or self._suffix in (".xlsx", ".ods"):
                from job.ingestion.formats import workbook

                warnings: list[Message] = []
                with streams.open_seekable(stream) as file:
                    yield from workbook.read_records(file, self.column_settings, warnings)
                self.warnings = warnings
            else:
                with (
                    translate_parser_errors(UnicodeError, csv.Error),
                    streams.open_text(stream, self.column_settings.encoding) as text,
                ):
                    if self._suffix in paths.JSON_SUFFIXES:
                        self.has_nested_records = True
                        yield from json_files.read_records(text, self._suffix, self.column_settings)
                    else:
                        yield from delimited.read_records(text, self.column_settings)
