"""Translates a `Query` to DuckDB's SQL. Every value that a user supplies is a bound parameter."""

import json
from collections.abc import Sequence
from typing import Any

from shared.dataset.query import Query
from shared.dataset.schema import BUILT_IN_DIMENSIONS

TIME_BUCKETS = ("date", "week", "month", "year")

_EXPRESSIONS = {
    **{name: name for name in ("sentiment", "issue", "source", *BUILT_IN_DIMENSIONS)},
    "rating": "round(rating)::INTEGER",
}
_GROUP_EXPRESSIONS = {
    **{name: name for name in ("theme", "file", "fingerprint", "has_date", "date", "day")},
    **{unit: f"date_trunc('{unit}', date)::DATE" for unit in TIME_BUCKETS[1:]},
}


class Parameters(dict[str, Any]):
    """The named parameters of one statement."""

    def bind(self, value: Any) -> str:
        """Add `value`, and return its placeholder."""
        name = f"p{len(self)}"
        self[name] = value
        return f"${name}"

    def bind_list(self, values: Sequence[str]) -> str:
        """Bind `values` as JSON, which DuckDB converts much faster than a Python list."""
        return f"""from_json({self.bind(json.dumps(values))}, '["VARCHAR"]')"""


def build_file_scan(paths: Sequence[str], parameters: Parameters) -> str:
    return f"read_parquet({parameters.bind_list(paths)}, hive_partitioning = false)"


def build_folded_text(expression: str) -> str:
    """Return SQL for `expression` without case, accents, ligatures or repeated whitespace."""
    folded = f"strip_accents(lower({expression}))"
    for character, replacement in (("’", "''"), ("œ", "oe"), ("æ", "ae"), ("ß", "ss"), ("ς", "σ")):
        folded = f"replace({folded}, '{character}', '{replacement}')"
    return rf"regexp_replace({folded}, '[\s\pZ]{{2,}}|[^\S ]|[^\PZ ]', ' ', 'g')"


def build_filter_expression(key: str, parameters: Parameters) -> str:
    """Return SQL for the value of a filter key other than `theme`."""
    return _EXPRESSIONS.get(key) or f"dimensions[{parameters.bind(key)}]"


def build_group_expression(key: str, parameters: Parameters) -> str:
    """Return SQL for the value of a group key. The prefix `dimensions.` forces a dimension."""
    return _GROUP_EXPRESSIONS.get(key) or build_filter_expression(
        key.removeprefix("dimensions."), parameters
    )


def build_condition(query: Query, parameters: Parameters) -> str:
    """Return the WHERE condition of `query`, and add its values to `parameters`."""
    conditions = [
        template.format(parameters.bind(value))
        for template, value in (
            ("date >= {}::DATE", query.start_date),
            ("date <= {}::DATE", query.end_date),
            ("day = {}::DATE", query.day),
            ("(fingerprint = {} OR sentiment IS NULL)", query.fingerprint),
        )
        if value is not None
    ]
    if query.keys is not None:
        conditions.append(f"key IN (SELECT unnest({parameters.bind_list(query.keys)}))")
    keys = dict.fromkeys(key for key, _ in query.filters)
    if "theme" in keys:
        conditions.append(_build_theme_condition(query, parameters))
        keys = {key: None for key in keys if key not in ("theme", "sentiment")}
    for key in keys:
        expression = f"coalesce({build_filter_expression(key, parameters)}::VARCHAR, '')"
        conditions.append(_build_membership(expression, query, key, parameters))
        if key == "issue":
            conditions.append("sentiment IS NOT NULL")
    if search := query.search.strip():
        conditions.append(f"contains(folded_text, {build_folded_text(parameters.bind(search))})")
    return " AND ".join(conditions) or "true"


def _build_membership(expression: str, query: Query, key: str, parameters: Parameters) -> str:
    return f"{expression} IN ({', '.join(map(parameters.bind, query.get_filter_values(key)))})"


def _build_theme_condition(query: Query, parameters: Parameters) -> str:
    is_match = _build_membership("mention.theme", query, "theme", parameters)
    is_without_theme = "sentiment IS NOT NULL AND coalesce(len(themes), 0) = 0"
    includes_without_theme = "" in query.get_filter_values("theme")
    if query.get_filter_values("sentiment"):
        is_match += f" AND {_build_membership('mention.sentiment', query, 'sentiment', parameters)}"
        if includes_without_theme:
            is_without_theme += (
                f" AND {_build_membership('sentiment', query, 'sentiment', parameters)}"
            )
    condition = f"len(list_filter(themes, lambda mention: {is_match})) > 0"
    return f"({condition} OR {is_without_theme})" if includes_without_theme else condition
