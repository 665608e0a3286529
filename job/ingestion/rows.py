"""The row types of each ingestion stage: `Record`, then `RawReview`, then `Row`.

`row` is the number that a user would look up: the first line of the row in a text file, the row
number in a sheet, or the 1-based index in a JSON array or a Parquet file. It is unique in a file.
"""

import datetime as dt
from collections.abc import Sequence

from msgspec import Struct

from shared.i18n.messages import Message

type Header = tuple[str, ...]


class Record(Struct, gc=False):
    """A row as its file format stores it."""

    row: int
    header: Header
    values: Sequence[object]
    """Shorter than `header` if trailing fields are missing."""


class RawReview(Struct, gc=False):
    """The unparsed review fields of a record. A field without a column is None."""

    row: int
    rating_scale: float | None
    """The maximum of the rating column, if known."""
    text: object
    title: object
    rating: object
    date: object
    id: object
    dimension_names: tuple[str, ...]
    dimension_values: Sequence[object]


class Review(Struct, gc=False):
    row: int
    text: str
    rating: float | None
    """Normalized to a scale of 5."""
    date: dt.date | None
    source_id: str | None = None
    """The normalized id cell. It may be a row number, or repeat within the file."""
    time: int | None = None
    """Minutes since midnight. None if the date has no time, or the time is 00:00."""
    dimensions: dict[str, str] = {}
    """The non-empty dimension values. Read-only: rows with equal values share one instance."""
    identity: bytes = b""
    """Set by the worker with `compute_row_identity`, before the text is redacted."""
    masked_hashes: list[str] | None = None
    """Set by the worker if it masks values in `text`."""


class WithoutText(Struct, gc=False):
    """A row without review text, such as a rating alone. The fields are those of `Review`."""

    row: int
    rating: float | None = None
    date: dt.date | None = None
    source_id: str | None = None
    time: int | None = None
    dimensions: dict[str, str] = {}
    identity: bytes = b""


class Rejected(Struct, gc=False):
    row: int
    reason: Message
    """Equal for all rows with the same cause. It never contains the row's content."""


Row = Review | WithoutText | Rejected
