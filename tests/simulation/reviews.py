"""Generates input files, and computes their expected totals independently of the pipeline.

A file is a JSON list of rows. A number is a review id, plus `EDIT_OFFSET` for its edited version.
Numbers equal modulo 16 share a text.
"""

import functools
import json
from collections import Counter

import msgspec

from tests.support.fakes.model_labels import compute_fake_labels

TEXT_MARKER = "§"
"""Occurs in each review text and nowhere else."""
BLANK, INVALID, CORRUPT = "blank", "bad", b"corrupt"
EDIT_OFFSET = 100_001
LARGE_FILE_BYTES = 60
"""The size from which a file is split between two tasks."""
ROW_COUNTER_NAMES = ("rows", "reviews", "without_text", "duplicates", "rejected")


def generate_file(random):
    if random.random() < 0.04:
        return CORRUPT
    offset = EDIT_OFFSET * (random.random() < 0.25)
    rows = [random.randrange(24) + offset for _ in range(random.randrange(5))]
    rows += [
        special_row
        for special_row, probability in ((BLANK, 0.2), (INVALID, 0.04))
        if random.random() < probability
    ]
    return json.dumps(rows).ljust(LARGE_FILE_BYTES * (random.random() < 0.15)).encode()


def get_review_id(row):
    return row % EDIT_OFFSET


def build_text(review_id):
    return f"{TEXT_MARKER} review {review_id % 16}"


@functools.cache
def compute_labels(text, themes):
    return compute_fake_labels(text, themes)


def list_rows(files):
    return [row for data in files if data != CORRUPT for row in json.loads(data)]


def list_new_versions(files, earlier_versions):
    """Return the review versions that `files`, sorted by name, are the first to have, in order."""
    versions = dict.fromkeys(row for row in list_rows(files) if row not in (BLANK, INVALID))
    return [version for version in versions if version not in earlier_versions]


def select_latest_versions(versions):
    return {get_review_id(version): version for version in versions}


def compute_expected_totals(files, earlier_versions, max_earlier_rejected):
    """Return the status and row counters of a day, given the versions that earlier days have."""
    rows = list_rows(files)
    added_versions = select_latest_versions(list_new_versions(files, earlier_versions))
    totals = Counter(rows=len(rows), reviews=len(added_versions))
    totals.update(without_text=rows.count(BLANK), rejected=rows.count(INVALID))
    valid_rows = [row for row in rows if row not in (BLANK, INVALID)]
    totals["duplicates"] = len(valid_rows) - len(added_versions)
    earlier_ids = select_latest_versions(earlier_versions).keys()
    repeated_count = sum(get_review_id(row) in earlier_ids for row in valid_rows)
    repeated_count -= len(earlier_ids & added_versions.keys())
    new_rejected_count = totals["rejected"] - min(max_earlier_rejected, repeated_count // 9)
    new_rejected_count -= _count_copied_rejections(files, added_versions.values())
    if CORRUPT in files or 9 * new_rejected_count > len(added_versions):
        return "failed", +totals
    return "ok" if added_versions else "empty", +totals


def _count_copied_rejections(files, added_versions):
    """Count the invalid rows of files that add no review and have the layout of one that does."""
    remaining_versions, original_layouts, other_layouts = set(added_versions), [], []
    for rows in (json.loads(data) for data in files if data != CORRUPT):
        layouts = original_layouts if remaining_versions.intersection(rows) else other_layouts
        layouts.append([row == INVALID for row in rows])
        remaining_versions.difference_update(rows)
    return sum(sum(layout) for layout in other_layouts if layout in original_layouts)


def count_text_labels(texts, themes):
    counts = Counter()
    for text in texts:
        sentiment, by_theme = compute_labels(text, themes)
        counts.update([sentiment, *by_theme.items(), *((theme, "reviews") for theme in by_theme)])
    return counts


def get_row_counters(totals):
    fields = msgspec.to_builtins(totals)
    return +Counter({name: fields[name] for name in ROW_COUNTER_NAMES})


def get_label_counts(totals):
    """Return the labels of `totals` in the format of `count_text_labels`."""
    counts = Counter(totals.by_sentiment)
    for theme, theme_counts in totals.by_theme.items():
        counts.update({(theme, name): count for name, count in theme_counts.items()})
    return +counts
