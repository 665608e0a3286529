"""Measures the shared strings that the cells of an .xls workbook copy, before it is loaded."""

import io
from typing import BinaryIO

from job.ingestion import limits
from job.ingestion.formats.streams import ZIP_SIGNATURE, read_signature


def validate_xls_size(stream: BinaryIO, file_bytes: int) -> bool:
    """Enforce the expansion limit. Return False if `stream` is not a readable .xls workbook."""
    stream.seek(0)
    if read_signature(stream).startswith(ZIP_SIGNATURE):
        return False
    import xlrd  # Unlike calamine, it holds one instance of each shared string.

    limit = min(limits.get_expansion_limit(file_bytes), limits.MAX_WORKBOOK_BYTES)
    try:
        book = xlrd.open_workbook(
            file_contents=stream.read(), logfile=io.StringIO(), on_demand=True, ragged_rows=True
        )
        size_bytes = sum(
            len(value)
            for sheet in map(book.sheet_by_index, range(book.nsheets))
            for row in range(sheet.nrows)
            for value in sheet.row_values(row)
            if type(value) is str
        )
    except MemoryError:
        raise
    except Exception:  # xlrd has no common error type. Calamine reports corruption and encryption.
        return False
    limits.enforce_expansion_limit(size_bytes, limit)
    return True
