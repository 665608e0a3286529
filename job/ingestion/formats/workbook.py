"""Reads each visible sheet with a review text column in an Excel or OpenDocument workbook."""

import lzma
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import BinaryIO

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from job.ingestion import limits
from job.ingestion.errors import NO_ROW_FOUND, translate_parser_errors
from job.ingestion.fields.columns import detect_fields
from job.ingestion.fields.profiles import build_profiles
from job.ingestion.fields.texts import sanitize_text
from job.ingestion.formats.header import (
    HeaderScore,
    build_header,
    build_missing_header_error,
    find_header,
    is_repeated_header,
    is_text_column_name,
    reject_rows_above_header,
)
from job.ingestion.formats.workbook_limits import add_sheet_cells, validate_archive_size
from job.ingestion.formats.xls_limits import validate_xls_size
from job.ingestion.rows import Header, Record, Rejected
from shared.domain.errors import InvalidFileError
from shared.i18n.messages import Message, build_message
from shared.settings.input import ColumnSettings

# zipfile raises RuntimeError for an encrypted member or an unknown compression method. expat raises
# LookupError or ValueError for an unknown encoding.
_ARCHIVE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    RuntimeError,
    LookupError,
    ValueError,
)


class _Sheet:
    def __init__(self, name: str, sheet: CalamineSheet, settings: ColumnSettings) -> None:
        self.name = name
        self.height = sheet.total_height + 1
        rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
        self._remaining_rows = (
            (row, cells) for row, cells in enumerate(rows, 1) if not _is_blank_row(cells)
        )
        self._first_rows = list(islice(self._remaining_rows, limits.MAX_HEADER_SEARCH_ROWS))
        self._header_candidates = [(row, build_header(cells)) for row, cells in self._first_rows]
        score, self._header_index = find_header(
            [names for _, names in self._header_candidates], settings
        )
        if not score.field_score and self._first_rows:
            names = [name for name in self._header_candidates[0][1] if name]
            if (
                len(names) == 1
                and is_text_column_name(names[0])
                and all(sum(map(bool, row)) == 1 for _, row in self._header_candidates)
            ):
                score, self._header_index = HeaderScore(1, 1), 0
        self.header: Header = (
            self._header_candidates[self._header_index][1] if self._first_rows else ()
        )
        self.text_score = self._compute_text_score(settings) if score.field_score else 0

    def _compute_text_score(self, settings: ColumnSettings) -> int:
        """Return 3 for a known text column name, 2 for a vague one, 1 for free text, else 0."""
        if "text" in detect_fields(self.header, settings):
            return 2 + ("text" in detect_fields(self.header, settings, include_ambiguous=False))
        rows = [cells for _, cells in self._first_rows[self._header_index + 1 :]]
        return any(map(is_text_column_name, self.header)) or any(
            profile.has_phrases for profile in build_profiles(len(self.header), rows)
        )

    def iter_records(self, row_offset: int) -> Iterator[Record | Rejected]:
        header, header_index = self.header, self._header_index
        rows_below = [names for _, names in self._header_candidates[header_index + 1 :]]
        yield from reject_rows_above_header(
            [(row_offset + row, names) for row, names in self._header_candidates[:header_index]],
            rows_below,
        )
        first_column_index = next(index for index, name in enumerate(header) if name)
        names = set(map(str, self._first_rows[header_index][1]))
        for row, cells in chain(self._first_rows[header_index + 1 :], self._remaining_rows):
            if str(cells[first_column_index]) not in names or not is_repeated_header(
                row, cells, header
            ):
                yield Record(row_offset + row, header, cells)


def _is_blank_row(cells: Sequence[object]) -> bool:
    for cell in cells:  # noqa: SIM110 (`all` with a generator is three times slower)
        if type(cell) is not str or cell.strip():
            return False
    return True


def read_records(
    stream: BinaryIO, settings: ColumnSettings, warnings: list[Message]
) -> Iterator[Record | Rejected]:
    with translate_parser_errors(CalamineError, OSError):
        yield from _read_records(stream, settings, warnings)


def _read_records(
    stream: BinaryIO, settings: ColumnSettings, warnings: list[Message]
) -> Iterator[Record | Rejected]:
    sheets = [_Sheet(name, sheet, settings) for name, sheet in _load_sheets(stream, warnings)]
    if not (sheets := [sheet for sheet in sheets if sheet.header]):
        if warnings:  # Only hidden sheets can have content.
            raise InvalidFileError(NO_ROW_FOUND)
        return
    # If another sheet has reviews, a "Description" column indicates a legend or a product list.
    best_score = max(sheet.text_score for sheet in sheets)
    if not best_score:
        raise build_missing_header_error(
            max(sheets, key=lambda sheet: sheet.height).header, settings
        )
    if ignored_names := [f'"{sheet.name}"' for sheet in sheets if sheet.text_score < best_score]:
        sheet_names = ", ".join(ignored_names[:10])
        warnings.insert(0, build_message("sheets_without_text", sheets=sheet_names))
    row_offset = 0
    for sheet in sheets:
        if sheet.text_score == best_score:
            if row_offset:
                warnings.append(
                    build_message("sheet_row_offset", sheet=sheet.name, row=row_offset + 1)
                )
            yield from sheet.iter_records(row_offset)
            row_offset += sheet.height


def _load_sheets(stream: BinaryIO, warnings: list[Message]) -> Iterator[tuple[str, CalamineSheet]]:
    file_bytes = stream.seek(0, 2)
    limits.enforce_limit(file_bytes, limits.MAX_WORKBOOK_BYTES, "unit_workbook_bytes")
    with translate_parser_errors(*_ARCHIVE_ERRORS):
        # An .xls file can pass `is_zipfile`, since Excel embeds its theme as a ZIP archive.
        if not validate_xls_size(stream, file_bytes) and zipfile.is_zipfile(stream):
            validate_archive_size(stream, file_bytes)
    stream.seek(0)
    try:
        workbook = CalamineWorkbook.from_filelike(stream)
    except PasswordError:
        raise InvalidFileError(build_message("workbook_encrypted")) from None
    cell_count = 0
    with workbook:
        for metadata in workbook.sheets_metadata:
            if metadata.visible != SheetVisibleEnum.Visible:
                warnings.append(
                    build_message("hidden_sheet_ignored", sheet=sanitize_text(metadata.name))
                )
            elif metadata.typ == SheetTypeEnum.WorkSheet:
                sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=False)
                if sheet.end is not None:
                    # An .xls file is not checked before loading: no single sheet can be too large.
                    cell_count = add_sheet_cells(
                        cell_count, sheet.end[0] + 1, sheet.end[1] + 1, file_bytes
                    )
                    yield sanitize_text(metadata.name), sheet
