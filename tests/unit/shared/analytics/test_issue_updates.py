import numpy as np
import pytest

from shared.analytics.issue_catalog import read_catalog
from shared.analytics.issue_updates import update_day_issues
from shared.analytics.vectors import decode_vectors, encode_embedding
from shared.dataset.query import Query
from shared.dataset.query_engine import Dataset
from shared.platforms.embedded.object_store import LocalObjectStore
from tests.support.dataset import build_row, write_rows
from tests.support.issues import build_texts, embed_text

DAY_1, DAY_2 = "2027-01-03", "2027-01-04"


@pytest.fixture
def store(tmp_path):
    return LocalObjectStore(tmp_path)


def update_day(store, day, theme, count, **options):
    """Label `count` reviews of one issue with `theme`, and return the issue's theme."""
    rows = [
        build_row(
            day,
            key=f"{day}-{index}",
            text=text,
            embedding=embed_text(text),
            themes={theme: "negative"},
            fingerprint=theme,
        )
        for index, text in enumerate(build_texts("Login", count))
    ]
    write_rows(store, rows)
    update_day_issues(store, day, themes=[theme, "price"], language="en", **options)
    (issue,) = read_catalog(store).issues
    return issue.theme


def test_new_issue_gets_theme_of_its_reviews(store):
    assert update_day(store, DAY_1, "bugs", 5) == "bugs"


def test_relabelled_day_updates_theme(store):
    update_day(store, DAY_1, "bugs", 5)
    assert update_day(store, DAY_1, "account", 5) == "account"


def test_earlier_labels_do_not_outvote_current_ones(store):
    update_day(store, DAY_1, "bugs", 20)
    assert update_day(store, DAY_2, "account", 3) == "account"


def test_rebuilt_day_with_outdated_themes_keeps_theme(store):
    update_day(store, DAY_1, "bugs", 5)
    update_day(store, DAY_2, "account", 5)
    assert update_day(store, DAY_1, "bugs", 5, has_current_themes=False) == "account"


def write_burst_days(store):
    """Write six days of ordinary reviews. The last three also have reviews of a new problem.

    Each of those is close enough to the ordinary issue "Login" to join it.
    """
    days = [f"2027-01-{number:02}" for number in (1, 2, 3, 4, 5, 6)]
    changed_days = []
    for index, day in enumerate(days):
        ordinary_count = 150 if index < 3 else 10
        texts = [f"Topic{index}x{n} is broken again, please fix it" for n in range(ordinary_count)]
        texts += build_texts("Login", ordinary_count // 10, 20 * index)
        embeddings = {text: embed_text(text) for text in texts}
        for text in build_texts("Referral", 3 * (index >= 3), 3 * index):
            vectors = decode_vectors([embed_text(text), embed_text(f"Login {text}")])
            embeddings[text] = encode_embedding(np.array([1, 1.1]) @ vectors)
        rows = [
            build_row(day, key=text, text=text, embedding=embedding, sentiment="negative")
            for text, embedding in embeddings.items()
        ]
        write_rows(store, rows)
        update_day_issues(
            store, day, themes=["bugs"], language="en", on_days_changed=changed_days.extend
        )
    return changed_days


def read_issue_ids(store, query):
    with Dataset(store) as dataset:
        return {review["issue"] for review in dataset.iter_reviews(query)}


def test_burst_moves_its_reviews_to_new_issue(store):
    changed_days = write_burst_days(store)
    (login_id,) = read_issue_ids(store, Query(search="Login", end_date="2027-01-03"))
    (referral_id,) = read_issue_ids(store, Query(search="Referral"))
    assert referral_id not in (login_id, None)
    assert sorted(set(changed_days)) == ["2027-01-04", "2027-01-05"]
