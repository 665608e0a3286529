"""The period menu, the filter menus and the active filters at the top of a screen."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from flask import g

from cli.explorer import periods
from cli.explorer.aggregates import count_reviews, count_reviews_by_each
from cli.explorer.context import get_dataset, translate
from cli.explorer.formatting import format_date, format_key, format_period, format_value
from cli.explorer.urls import build_current_url, remove_filters, replace_filters
from shared.dataset.query import Query

MAX_OPTION_COUNT = 300


class Option(NamedTuple):
    label: str
    url: str
    is_selected: bool = False
    review_count: int | None = None


class Menu(NamedTuple):
    label: str
    options: Sequence[Option]


class FilterBar(NamedTuple):
    period: Menu
    bounds: tuple[str, str]
    menus: Sequence[Menu]
    active_filters: Sequence[Option]
    """Each option's URL removes its filter."""
    clear_url: str


def list_segment_keys() -> list[str]:
    """Return `source` and the dimensions that have a value in the dataset."""
    if "segment_keys" not in g:
        g.segment_keys = ["source", *get_dataset().list_dimensions(Query())]
    return list(g.segment_keys)


def build_filter_bar(
    query: Query, label_keys: Sequence[str] = (), fixed_keys: Collection[str] = ()
) -> FilterBar:
    """Return menus for `label_keys` and the segments. `fixed_keys` cannot be changed."""
    keys = [key for key in (*label_keys, *list_segment_keys(), "rating") if key not in fixed_keys]
    counts = _count_options(query, keys)
    menus = [_build_menu(query, key, counts[key]) for key in keys]
    fixed_filters = tuple(pair for pair in query.filters if pair[0] in fixed_keys)
    return FilterBar(
        _build_period_menu(query),
        periods.get_bounds(query),
        [menu for menu in menus if len(menu.options) > 1],
        _list_active_filters(query, fixed_keys),
        build_current_url(query.copy_with(filters=fixed_filters, search="", day=None)),
    )


def _build_period_menu(query: Query) -> Menu:
    first_date, last_date = periods.get_dataset_range()
    presets = {
        translate("last_days", day_count): periods.select_last_days(query, day_count)
        for day_count in periods.PRESET_DAY_COUNTS
    }
    presets[translate("all_dates")] = query.copy_with(start_date=first_date, end_date=last_date)
    bounds = periods.get_bounds(query)
    options = [
        Option(label, build_current_url(preset), periods.get_bounds(preset) == bounds)
        for label, preset in presets.items()
    ]
    return Menu(format_period(*bounds), options)


def _count_options(query: Query, keys: Sequence[str]) -> dict[str, dict[str, int]]:
    """Return the review count of each value of `keys`, without the filters on the same key."""
    filtered_keys = {key for key, _ in query.filters}.intersection(keys)
    counts = count_reviews_by_each(query, [key for key in keys if key not in filtered_keys])
    return counts | {key: count_reviews(remove_filters(query, [key]), key) for key in filtered_keys}


def _build_menu(query: Query, key: str, counts: Mapping[str, int]) -> Menu:
    selected_values = query.get_filter_values(key)
    values = sorted(counts, key=lambda value: -counts[value])
    if key == "rating":
        values.sort(reverse=True)
    options = [
        Option(
            format_value(key, value),
            build_current_url(_toggle_filter(query, key, value)),
            value in selected_values,
            counts[value],
        )
        for value in values[:MAX_OPTION_COUNT]
    ]
    return Menu(format_key(key), options)


def _toggle_filter(query: Query, key: str, value: str) -> Query:
    if (key, value) in query.filters:
        return query.copy_with(filters=tuple(p for p in query.filters if p != (key, value)))
    if key == "theme":
        return replace_filters(query, theme=value)
    return query.copy_with(filters=(*query.filters, (key, value)))


def _list_active_filters(query: Query, fixed_keys: Collection[str]) -> list[Option]:
    filters = [
        (format_key(key), format_value(key, value), _toggle_filter(query, key, value))
        for key, value in query.filters
        if key not in fixed_keys
    ]
    if query.day:
        filters.append((translate("added_on"), format_date(query.day), query.copy_with(day=None)))
    if query.search:
        filters.append((translate("search"), query.search, query.copy_with(search="")))
    return [
        Option(translate("key_value", key=key, value=value), build_current_url(remaining))
        for key, value, remaining in filters
    ]
