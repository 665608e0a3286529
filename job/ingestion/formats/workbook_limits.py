"""Measures the sheets of a workbook before they are loaded.

Calamine allocates the bounding rectangle of a sheet's cells, copies a shared or repeated string
into each cell that uses it, and aborts the process if an allocation fails.
"""

import re
import zipfile
from array import array
from contextlib import suppress
from itertools import chain, pairwise
from typing import IO, BinaryIO, NamedTuple
from xml.parsers import expat

from xlsxwriter.utility import xl_col_to_name

from job.ingestion import limits
from shared.domain.errors import InvalidFileError
from shared.i18n.messages import build_message


class Extent(NamedTuple):
    """The 1-based numbers of the last row and the last column that hold a value."""

    height: int
    width: int


_NON_EMPTY_CELL_PATTERN = re.compile(
    rb"""<(?:\w{1,9}:)?c\s[^<>]{0,99}?\br=["']([A-Z]{1,7})(\d{1,10})["'][^<>]{0,99}+(?<!/)>"""
)


_SHARED_STRING_CELL_PATTERN = re.compile(
    rb"""t\s*=\s*["']s["'][^<>]*+>\s*+(?:<(?:\w+:)?f\b[^<>]*+>[^<>]*+(?:</[\w:]+>)?\s*+)?"""
    rb"""<(?:\w+:)?v>\s*+(\d{1,10})"""
)
_SHARED_STRING_START_PATTERN = re.compile(rb"<(?:\w+:)?si[\s/>]")


def validate_archive_size(stream: BinaryIO, file_bytes: int) -> None:
    limit = min(limits.get_expansion_limit(file_bytes), limits.MAX_WORKBOOK_BYTES)
    with zipfile.ZipFile(stream) as archive:
        # Calamine would load an .xlsb workbook, whose binary sheets are not measured here.
        if any(name.lower().endswith("workbook.bin") for name in archive.namelist()):
            raise InvalidFileError(build_message("workbook_binary"))
        size_bytes = sum(member.file_size for member in archive.infolist())
        limits.enforce_limit(
            size_bytes, limits.MAX_WORKBOOK_BYTES, "unit_decompressed_workbook_bytes"
        )
        limits.enforce_expansion_limit(size_bytes, limit)
        string_sizes = _measure_shared_strings(archive)
        cell_count = text_bytes = 0
        for member in archive.infolist():
            with archive.open(member) as member_file:
                if member.filename == "content.xml":
                    scanner = _OpenDocumentScanner(member_file)
                    extents, member_bytes = scanner.extents, scanner.text_bytes
                else:
                    extent, member_bytes = _measure_excel_sheet(member_file, string_sizes)
                    extents = [extent]
            for extent in extents:
                cell_count = add_sheet_cells(cell_count, *extent, file_bytes)
            limits.enforce_expansion_limit(text_bytes := text_bytes + member_bytes, limit)


def add_sheet_cells(previous_count: int, height: int, width: int, file_bytes: int) -> int:
    """Return `previous_count` plus a sheet's cell count, within the limit for `file_bytes`."""
    limit = max(limits.MAX_SMALL_WORKBOOK_CELLS, limits.MAX_CELLS_PER_BYTE * file_bytes)
    limit = min(limit, limits.MAX_WORKBOOK_CELLS)
    if (cell_count := previous_count + height * width) > limit:
        cell = f"{xl_col_to_name(width - 1)}{height}"
        raise InvalidFileError(build_message("workbook_too_many_cells", cell=cell, limit=limit))
    return cell_count


def _measure_shared_strings(archive: zipfile.ZipFile) -> array[int]:
    """Return the size in bytes of each shared string of an .xlsx file, with its markup."""
    sizes = array("q")
    for member in archive.infolist():
        if member.filename.lower().endswith("sharedstrings.xml"):
            data = archive.read(member)
            starts = (match.start() for match in _SHARED_STRING_START_PATTERN.finditer(data))
            sizes.extend(end - start for start, end in pairwise(chain(starts, (len(data),))))
    return sizes


def _measure_excel_sheet(member_file: IO[bytes], string_sizes: array[int]) -> tuple[Extent, int]:
    """Return the sheet's extent, and the size of the shared strings that its cells copy."""
    height, last_column, overlap, text_bytes = 0, b"", b"", 0
    string_count = len(string_sizes)
    while chunk := member_file.read(1 << 20):
        if b"v>" in chunk:
            indexes = map(int, _SHARED_STRING_CELL_PATTERN.findall(chunk))
            text_bytes += sum(string_sizes[index] for index in indexes if index < string_count)
        if addresses := _NON_EMPTY_CELL_PATTERN.findall(overlap + chunk):
            letters, rows = map(set, zip(*addresses, strict=True))
            height = max(height, *map(int, rows))
            last_column = max(last_column, *letters, key=lambda name: (len(name), name))
        overlap = chunk[-200:]
    width = sum((letter - 64) * 26**power for power, letter in enumerate(last_column[::-1]))
    return Extent(height, width), text_bytes


class _OpenDocumentScanner:
    """Computes sheet extents from repeat counts, since OpenDocument cells have no address."""

    def __init__(self, member_file: IO[bytes]) -> None:
        self.extents: list[Extent] = []
        self.text_bytes = 0
        self._row = self._column = 0
        self._row_repeats, self._cell_repeats = 1, 0
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._handle_start_element
        parser.CharacterDataHandler = lambda text: self._count_text(len(text.encode()))
        with suppress(expat.ExpatError):  # Calamine distinguishes encryption from corruption.
            parser.ParseFile(member_file)

    def _count_text(self, size_bytes: int) -> None:
        self.text_bytes += size_bytes * self._row_repeats * self._cell_repeats

    def _handle_start_element(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in ("table:table-cell", "table:covered-table-cell"):
            repeat_count = max(1, int(attributes.get("table:number-columns-repeated", 1)))
            self._column += repeat_count
            self._cell_repeats = 0
            if "office:value-type" in attributes or "table:formula" in attributes:
                self._cell_repeats = repeat_count
                self._count_text(sum(map(len, attributes.values())))
                self.extents[-1] = Extent(self._row, max(self._column, self.extents[-1].width))
        elif tag == "table:table-row":
            self._row_repeats = max(1, int(attributes.get("table:number-rows-repeated", 1)))
            self._row += self._row_repeats
            self._column = self._cell_repeats = 0
        elif tag == "text:s":
            self._count_text(abs(int(attributes.get("text:c", 1))))
        elif tag == "table:table":
            self._row = 0
            self.extents.append(Extent(0, 0))
