"""Default, preset and previous periods, and their division into time buckets."""

import datetime as dt
from typing import NamedTuple

from flask import abort, g, redirect, url_for

from cli.explorer.context import get_dataset
from shared.dataset.query import Query
from shared.domain.dates import add_days, count_days, is_date

DEFAULT_DAY_COUNT = 30
PRESET_DAY_COUNTS = (7, 30, 90, 365)
MAX_BUCKET_COUNT = 62
MAX_WARM_UP_DAYS = 28

_DAYS_PER_UNIT = {"date": 1, "week": 7, "month": 31}


class Bucket(NamedTuple):
    key: str
    """The value of the query layer's group key: the first date of the whole week or month."""
    start_date: str
    end_date: str
    """Both bounds are clipped to the period."""


def get_dataset_range() -> tuple[str, str]:
    """Return the dataset's first and last dates. An empty dataset redirects to the upload page."""
    if "dataset_range" not in g:
        g.dataset_range = get_dataset().get_date_range(Query())
    if g.dataset_range is None:
        abort(redirect(url_for("upload.show_form")))
    first_date, last_date = g.dataset_range
    return first_date, last_date


def get_bounds(query: Query) -> tuple[str, str]:
    """Return the period of `query`. The dataset's range replaces a missing bound."""
    first_date, last_date = get_dataset_range()
    start_date = query.start_date or min(first_date, query.end_date or first_date)
    return start_date, query.end_date or max(last_date, start_date)


def select_last_days(query: Query, day_count: int) -> Query:
    """Return `query` for the `day_count` days that end on the dataset's last date."""
    _, last_date = get_dataset_range()
    return query.copy_with(start_date=add_days(last_date, 1 - day_count), end_date=last_date)


def apply_default_period(query: Query) -> Query:
    """Return `query` with both bounds set. If it has no period, select the last 30 days."""
    if not (query.start_date or query.end_date or query.day):
        return select_last_days(query, DEFAULT_DAY_COUNT)
    start_date, end_date = get_bounds(query)
    return query.copy_with(start_date=start_date, end_date=end_date)


def get_previous_period(query: Query) -> Query | None:
    """Return `query` for the preceding period of equal length, or None if it precedes all data."""
    start_date, end_date = get_bounds(query)
    previous_start_date = add_days(start_date, -count_days(start_date, end_date))
    if query.day or start_date <= get_dataset_range()[0] or not is_date(previous_start_date):
        return None
    return query.copy_with(start_date=previous_start_date, end_date=add_days(start_date, -1))


def is_new_in_period(first_date: str, query: Query) -> bool:
    """Return whether something first seen on `first_date` is new in the period of `query`."""
    return first_date >= get_first_new_date(query)


def get_first_new_date(query: Query) -> str:
    """Return the date from which a first occurrence is new in the period of `query`.

    What appears at the start of the dataset may have existed before it.
    """
    dataset_range = get_dataset_range()
    warm_up_days = min(MAX_WARM_UP_DAYS, count_days(*dataset_range) // 2)
    return max(get_bounds(query)[0], add_days(dataset_range[0], warm_up_days))


def build_buckets(query: Query) -> tuple[str, list[Bucket]]:
    """Return the time unit and the buckets of the part of the period that the dataset covers."""
    bounds, dataset_range = get_bounds(query), get_dataset_range()
    start_date, end_date = max(bounds[0], dataset_range[0]), min(bounds[1], dataset_range[1])
    day_count = count_days(start_date, end_date)
    unit = next(
        (unit for unit, days in _DAYS_PER_UNIT.items() if day_count <= days * MAX_BUCKET_COUNT),
        "year",
    )
    buckets = []
    while start_date <= end_date:
        key, last_date = _get_bucket_bounds(dt.date.fromisoformat(start_date), unit)
        buckets.append(Bucket(key.isoformat(), start_date, min(last_date.isoformat(), end_date)))
        start_date = add_days(last_date.isoformat(), 1)
    return unit, buckets


def _get_bucket_bounds(date: dt.date, unit: str) -> tuple[dt.date, dt.date]:
    match unit:
        case "week":
            monday = date - dt.timedelta(date.weekday())
            return monday, monday + dt.timedelta(6)
        case "month":
            next_month = (date.replace(day=28) + dt.timedelta(4)).replace(day=1)
            return date.replace(day=1), next_month - dt.timedelta(1)
        case "year":
            return date.replace(month=1, day=1), date.replace(month=12, day=31)
    return date, date
