"""Converts between URLs and queries. A URL holds the complete state of its view."""

import math
from collections.abc import Collection
from urllib.parse import urlencode

from flask import abort, request, url_for

from cli.explorer.context import get_issue_catalog, translate
from shared.dataset.query import FILTER_KEYS, LABEL_FILTER_KEYS, Query
from shared.dataset.schema import BUILT_IN_DIMENSIONS

MAX_SEARCH_LENGTH = 500

_PLAIN_KEYS = (*FILTER_KEYS, *BUILT_IN_DIMENSIONS)
_CUSTOM_PREFIX = "dimension."
"""Separates the names in `input.dimensions` from parameters such as `page`."""


def parse_page(item_count: int, page_size: int) -> tuple[int, int]:
    """Return the page number in the request's URL, clamped to the page count, and that count."""
    page_count = max(1, math.ceil(item_count / page_size))
    return min(max(request.args.get("page", 1, type=int), 1), page_count), page_count


def parse_query() -> Query:
    """Return the query in the request's URL. An empty filter value matches a missing value."""
    arguments = request.args
    filters = [
        (name.removeprefix(_CUSTOM_PREFIX), value)
        for name, value in arguments.items(multi=True)
        if name in _PLAIN_KEYS or name.startswith(_CUSTOM_PREFIX)
    ]
    # With several themes, a review would have several sentiments.
    if sum(key == "theme" for key, _ in filters) > 1:
        abort(400, translate("error_several_themes"))
    search = arguments.get("q", "").strip()
    if len(search) > MAX_SEARCH_LENGTH:
        abort(400, translate("error_long_search", limit=MAX_SEARCH_LENGTH))
    return Query(
        start_date=arguments.get("from") or None,
        end_date=arguments.get("to") or None,
        day=arguments.get("day") or None,
        filters=tuple(dict.fromkeys(_resolve_merged_issue(*pair) for pair in filters)),
        search=search,
    )


def list_url_parameters(query: Query) -> list[tuple[str, str]]:
    """Return the parameters from which `parse_query` builds `query`."""
    fields = {"from": query.start_date, "to": query.end_date, "day": query.day, "q": query.search}
    return [(name, value) for name, value in fields.items() if value] + [
        (key if key in _PLAIN_KEYS else _CUSTOM_PREFIX + key, value) for key, value in query.filters
    ]


def build_url(endpoint: str, query: Query, /, **parameters: object) -> str:
    """Return the URL of `endpoint` for `query`, with each of `parameters` that is not None."""
    pairs = list_url_parameters(query)
    pairs += [(name, str(value)) for name, value in parameters.items() if value is not None]
    return url_for(endpoint) + (f"?{urlencode(pairs)}" if pairs else "")


def build_reviews_url(query: Query, /, **filters: str) -> str:
    return build_url("reviews.list_reviews", replace_filters(query, **filters))


def build_current_url(query: Query, /, **parameters: object) -> str:
    """Return the URL of the current screen for `query`, with the same display options."""
    return build_url(request.endpoint or "", query, **get_display_options() | parameters)


def get_display_options() -> dict[str, str]:
    names = ("by", "a", "b", "order", "show")
    return {name: request.args[name] for name in names if name in request.args}


def remove_filters(query: Query, keys: Collection[str]) -> Query:
    return query.copy_with(filters=tuple(pair for pair in query.filters if pair[0] not in keys))


def replace_filters(query: Query, /, **values: str) -> Query:
    remaining = remove_filters(query, values)
    return remaining.copy_with(filters=(*remaining.filters, *values.items()))


def get_segment(query: Query) -> Query:
    """Return `query` without its conditions on labels and text. Shares are relative to it."""
    return remove_filters(query, LABEL_FILTER_KEYS).copy_with(search="")


def _resolve_merged_issue(key: str, value: str) -> tuple[str, str]:
    issue = get_issue_catalog().find_issue(value) if key == "issue" else None
    return key, issue.id if issue else value
