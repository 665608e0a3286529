"""Labels real reviews with the embedded model, and writes them as days of a dataset."""

import datetime as dt
import functools
import pickle

from benchmarks.environments import BUILD_DIRECTORY
from shared.analytics.issue_updates import update_day_issues
from shared.domain.hashing import compute_hash
from shared.settings.model import CLASSIFIER_VERSIONS
from shared.settings.themes import DEFAULT_THEMES
from tests.support.dataset import build_row, write_rows
from tests.support.embedding import classify_texts, make_classifier

THEMES = DEFAULT_THEMES["en"]


_get_classifier = functools.cache(lambda: make_classifier(THEMES))


def label_reviews(reviews):
    """Return `reviews`, each with a `label`. Labels are cached in the build directory."""
    texts = [review["text"] for review in reviews]
    cache_path = (
        BUILD_DIRECTORY / f"labels-{compute_hash(CLASSIFIER_VERSIONS['embedded'], *texts)}.pickle"
    )
    if not cache_path.exists():
        BUILD_DIRECTORY.mkdir(exist_ok=True)
        cache_path.write_bytes(pickle.dumps(classify_texts(_get_classifier(), texts)))
    labels = pickle.loads(cache_path.read_bytes())
    return [
        review | {"label": label.apply_rating(review["rating"])}
        for review, label in zip(reviews, labels, strict=True)
    ]


def format_day(index):
    return str(dt.date(2027, 1, 1) + dt.timedelta(index))


def ingest_day(store, index, reviews):
    """Add `reviews` to the dataset and cluster them. Inserted reviews have the file `incident`."""
    day = format_day(index)
    rows = [
        build_row(
            day,
            key=compute_hash(review["text"], index, row_number),
            file="incident" if "cluster" in review else "ordinary",
            text=review["text"],
            rating=review["rating"],
            sentiment=review["label"].sentiment,
            themes=review["label"].themes,
            embedding=review["label"].embedding,
        )
        for row_number, review in enumerate(reviews)
    ]
    write_rows(store, rows)
    update_day_issues(store, day, themes=THEMES, language="en")
