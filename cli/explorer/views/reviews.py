"""The review list, its export, and similar reviews."""

import tempfile
from pathlib import Path
from typing import Any

from flask import Blueprint, Response, abort, render_template, request, send_file

from cli.explorer.aggregates import count_total
from cli.explorer.context import get_dataset
from cli.explorer.filter_bar import build_filter_bar
from cli.explorer.urls import parse_page, parse_query
from shared.analytics.embeddings import find_similar_reviews
from shared.dataset.export import write_export_file
from shared.dataset.query import LABEL_FILTER_KEYS, Query
from shared.dataset.query_statements import Order

PAGE_SIZE = 25
SIMILAR_REVIEW_COUNT = 20
ORDERS: tuple[Order, ...] = ("newest", "oldest", "lowest_rating", "highest_rating")

blueprint = Blueprint("reviews", __name__)


def get_review(key: str) -> dict[str, Any]:
    [review] = get_dataset().list_reviews(Query(keys=(key,)), limit=1) or abort(404)
    return review


@blueprint.get("/reviews")
def list_reviews() -> str:
    query = parse_query()
    filter_bar = build_filter_bar(query, LABEL_FILTER_KEYS)
    order = next((order for order in ORDERS if order == request.args.get("order")), ORDERS[0])
    counts = count_total(query)
    page, page_count = parse_page(counts.review_count, PAGE_SIZE)
    offset = (page - 1) * PAGE_SIZE
    return render_template(
        "reviews.html",
        query=query,
        filter_bar=filter_bar,
        counts=counts,
        orders=ORDERS,
        order=order,
        page=page,
        page_count=page_count,
        reviews=get_dataset().list_reviews(query, order=order, limit=PAGE_SIZE, offset=offset),
    )


@blueprint.get("/reviews.csv", endpoint="export_csv")
@blueprint.get("/reviews.xlsx", endpoint="export_xlsx")
def export_reviews() -> Response:
    with tempfile.TemporaryDirectory(prefix="veille-export-") as directory:
        path = Path(directory, request.path.removeprefix("/"))
        write_export_file(get_dataset(), parse_query(), path)
        # The open file stays readable after its directory is deleted.
        response = send_file(path.open("rb"), as_attachment=True, download_name=path.name)
    response.headers["Cache-Control"] = "no-store"
    return response


@blueprint.get("/review")
def show_review() -> str:
    review = get_review(request.args["key"])
    similarities = dict(find_similar_reviews(get_dataset(), review["key"], SIMILAR_REVIEW_COUNT))
    similar_reviews = get_dataset().list_reviews(
        Query(keys=tuple(similarities)), limit=SIMILAR_REVIEW_COUNT
    )
    similar_reviews.sort(key=lambda similar: -similarities[similar["key"]])
    return render_template("review.html", review=review, similar_reviews=similar_reviews)
