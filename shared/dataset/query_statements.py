"""Builds the SELECT statements that `Dataset` runs on the tables `matches` and `mentions`."""

from collections.abc import Sequence
from typing import Literal

from shared.dataset.query_sql import Parameters, build_group_expression
from shared.dataset.schema import DATASET_SCHEMA
from shared.domain.labels import SENTIMENTS

type Order = Literal["newest", "oldest", "input", "lowest_rating", "highest_rating"]

COLUMN_EXPRESSIONS = {name: f'"{name}"' for name in DATASET_SCHEMA.names if name != "embedding"}
_COLUMNS = ", ".join(COLUMN_EXPRESSIONS.values())
_ORDER_CLAUSES: dict[Order, str] = {
    "newest": "date DESC, day DESC, file, row",
    "oldest": "date, day, file, row",
    "input": "day, file, row",
    "lowest_rating": "rating NULLS LAST, date DESC, day DESC, file, row",
    "highest_rating": "rating DESC NULLS LAST, date DESC, day DESC, file, row",
}
# Grouping by sentiment first is faster than filtering every row once for each sentiment.
_SENTIMENT_AGGREGATES = (
    "sentiment, count(*) AS row_count, count(rating) AS rating_count, fsum(rating) AS rating_sum"
)
_AGGREGATES = ", ".join(
    [
        *(
            f"coalesce(sum(row_count) FILTER (sentiment = '{name}'), 0)::BIGINT"
            for name in SENTIMENTS
        ),
        "coalesce(sum(row_count) FILTER (sentiment IS NULL), 0)::BIGINT",
        "coalesce(sum(rating_count), 0)::BIGINT, coalesce(fsum(rating_sum), 0)",
    ]
)
MENTIONS_STATEMENT = """
    SELECT * EXCLUDE (sentiment), mention.theme AS theme, sentiment AS overall_sentiment,
        coalesce(mention.sentiment, sentiment) AS sentiment
    FROM (
        SELECT *, unnest(CASE WHEN len(themes) > 0 THEN themes ELSE [NULL] END) AS mention
        FROM matches WHERE sentiment IS NOT NULL
    )"""


def build_count_statement(keys: Sequence[str], parameters: Parameters) -> str:
    """Return a statement whose rows have the values of `keys`, then the fields of `Counts`."""
    groups, aliases = _build_groups(keys, parameters)
    table = "mentions" if "theme" in keys else "matches"
    grouping = "GROUP BY ALL ORDER BY ALL" if keys else ""
    return (
        f"SELECT {aliases}{_AGGREGATES} "
        f"FROM (SELECT {groups}{_SENTIMENT_AGGREGATES} FROM {table} GROUP BY ALL) {grouping}"
    )


def build_count_by_each_statement(keys: Sequence[str], parameters: Parameters) -> str:
    """Return a statement whose rows have an index in `keys`, one column per key, and a count."""
    groups, aliases = _build_groups(keys, parameters)
    key_index = " + ".join(f"{index} * (1 - grouping(g{index}))" for index in range(len(keys)))
    return (
        f"SELECT {key_index}, {aliases} count(*) "
        f"FROM (SELECT {groups} FROM matches WHERE sentiment IS NOT NULL) "
        f"GROUP BY GROUPING SETS ({aliases}) ORDER BY ALL"
    )


def _build_groups(keys: Sequence[str], parameters: Parameters) -> tuple[str, str]:
    """Return the select list that names the values of `keys` g0, g1..., and the list of names."""
    expressions = [build_group_expression(key, parameters) for key in keys]
    return (
        "".join(f"{expression} AS g{index}, " for index, expression in enumerate(expressions)),
        "".join(f"g{index}, " for index in range(len(keys))),
    )


def build_review_statement(order: Order) -> str:
    return (
        f"SELECT {_COLUMNS} FROM matches WHERE sentiment IS NOT NULL "
        f"ORDER BY {_ORDER_CLAUSES[order]}, key"
    )
