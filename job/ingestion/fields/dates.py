"""Parses dates. The result is the calendar date as written, with no time zone conversion."""

import datetime as dt
import functools
import re
import unicodedata
from typing import Literal, NamedTuple

from job.ingestion.fields.month_names import find_month_number
from job.ingestion.fields.texts import convert_to_string

DateOrder = Literal["dmy", "mdy"]


class ParsedDate(NamedTuple):
    """The day-first and month-first interpretations of a date. An invalid one is None."""

    dmy: dt.date | None
    mdy: dt.date | None


_YEAR_FIRST_PATTERN = re.compile(
    r"(\d{4})(?:[-/]|[.年년] ?)(\d\d?)(?:[-/]|[.月월] ?)(\d\d?)(?!\d)|(\d{4})(\d\d)(\d\d)(?:$|t)"
)
_EMBEDDED_YEAR_FIRST_PATTERN = re.compile(
    r"(?<!\d)(\d{4}) ?[-/年년] ?(\d\d?) ?[-/月월] ?(\d\d?)(?!\d)"
)
_YEAR_LAST_PATTERN = re.compile(r"(?<![\d:])(\d\d?)([-/.]|\. )(\d\d?)\2(\d{4}|\d\d)(?!\d)")
_DAY_GROUP = r"(?P<day>\d\d?)(?:er|st|nd|rd|th|[o°]|-?го)?"
_MONTH_GROUP = r"(?P<month>[^\W\d]{3,12})\.?"
_YEAR_GROUP = r"(?P<year>\d{4}|\d\d)(?![\d:])"
_MONTH_NAME_PATTERNS = (
    re.compile(
        rf"\b{_DAY_GROUP}[ ./-]*(?:de |of |d['’])?{_MONTH_GROUP}[ ,/-]*(?:del? )?{_YEAR_GROUP}"
    ),
    re.compile(
        rf"{_MONTH_GROUP}[ -]{_DAY_GROUP}[ ,-]+(?:[\d:]+ (?:\S+ )?(?=\d{{4}}$))?{_YEAR_GROUP}"
    ),
    re.compile(rf"(?P<year>\d{{4}})[ .-]+(?:m\. )?{_MONTH_GROUP}[ -]{_DAY_GROUP}(?!\d)"),
)
_TIMESTAMP_PATTERN = re.compile(r"\d{5,19}(?:[.,]\d+)?")
_TIME_PATTERN = re.compile(
    r"(?<![\d:+-])(\d\d?)[:h時](\d\d)(?::[\d.]+)?\s?([ap]\.?m)?", re.IGNORECASE
)
_MINUTES_BY_TIME = {f"{minute // 60:02}:{minute % 60:02}": minute for minute in range(1440)}
_EXCEL_EPOCH = dt.datetime(1899, 12, 30, tzinfo=dt.UTC)
_UNIX_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)


def parse_date(value: object) -> ParsedDate | None:
    if type(value) is dt.datetime:
        return _parse_typed_date(value.date())
    text = value if type(value) is str else convert_to_string(value)
    if not text or len(text) > 80:
        return None
    # Removing the time leaves few distinct values, so most calls hit the cache.
    if (text[4:8:3] == "--" and text[5].isdigit()) or (
        text[2:6:3] in ("//", "..") and text[3].isdigit()
    ):
        text = text[:10]
    return _parse_date_text(text)


def parse_minute_of_day(value: object) -> int:
    """Return the minutes since midnight in `value`, or 0. Spreadsheets drop the seconds."""
    if type(value) is dt.datetime:
        return value.hour * 60 + value.minute
    text = (value if type(value) is str else convert_to_string(value) or "").strip()
    if len(text) == 10 and text[4] == "-":
        return 0
    if text[10:14:3] in ("T:", " :") and text[-1] not in "mM." and text[9].isdigit():
        minute = _MINUTES_BY_TIME.get(text[11:16])
        if minute is not None:
            return minute
    if match := _TIME_PATTERN.search(text, 6):
        hour, meridiem = int(match[1]), match[3]
        return (hour % 12 + 12 * (meridiem[0] in "pP") if meridiem else hour) * 60 + int(match[2])
    timestamp = _parse_timestamp(text)
    return timestamp.hour * 60 + timestamp.minute if timestamp else 0


@functools.lru_cache(maxsize=4096)
def _parse_typed_date(date: dt.date) -> ParsedDate | None:
    return _wrap_unambiguous_date(_build_date(date.year, date.month, date.day))


@functools.lru_cache(maxsize=4096)
def _parse_date_text(text: str) -> ParsedDate | None:
    text = " ".join(unicodedata.normalize("NFKC", text).lower().split()).lstrip("'")
    if match := _YEAR_FIRST_PATTERN.match(text):
        return _wrap_unambiguous_date(_build_date(*map(int, filter(None, match.groups()))))
    if match := _YEAR_LAST_PATTERN.search(text):
        first, second, year = int(match[1]), int(match[3]), int(match[4])
        dmy, mdy = _build_date(year, second, first), _build_date(year, first, second)
        if dmy and match[2][0] == ".":  # Dotted dates are always day-first.
            return _wrap_unambiguous_date(dmy)
        return ParsedDate(dmy, mdy) if dmy or mdy else None
    if timestamp := _parse_timestamp(text):
        return _wrap_unambiguous_date(timestamp.date())
    for pattern in _MONTH_NAME_PATTERNS:
        if (match := pattern.search(text)) and (month := find_month_number(match["month"])):
            return _wrap_unambiguous_date(_build_date(int(match["year"]), month, int(match["day"])))
    if match := _EMBEDDED_YEAR_FIRST_PATTERN.search(text):
        return _wrap_unambiguous_date(_build_date(*map(int, match.groups())))
    return None


def _wrap_unambiguous_date(date: dt.date | None) -> ParsedDate | None:
    return ParsedDate(date, date) if date else None


def _build_date(year: int, month: int, day: int) -> dt.date | None:
    """Return None for an invalid date, or for a placeholder `year` such as 1970 or 9999."""
    year += 2000 if year < 100 else 0
    try:
        return dt.date(year, month, day) if 1990 <= year < 2070 else None
    except ValueError:
        return None


def _parse_timestamp(text: str) -> dt.datetime | None:
    """Parse an Excel serial date, or a Unix time in seconds, ms, µs or ns."""
    if not _TIMESTAMP_PATTERN.fullmatch(text):
        return None
    number = float(text.replace(",", "."))
    if 33_000 < number < 62_000:
        return _EXCEL_EPOCH + dt.timedelta(seconds=round(number * 86_400))
    while number > 1e11:
        number /= 1000
    return _UNIX_EPOCH + dt.timedelta(seconds=number) if 6.4e8 < number < 3.1e9 else None
