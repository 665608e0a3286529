"""Alerts on consecutive mornings. Dates and ingestion days are small ordinals."""

import numpy as np
import pytest

from shared.analytics.alerts.detection import CountTable, ReviewCounts
from shared.analytics.alerts.episodes import MAX_EPISODE_DAYS, Subject
from shared.analytics.alerts.states import detect_daily_alerts, detect_period_alerts

BILLING, ISSUE = Subject("theme", "billing"), Subject("issue", "i1")
NEGATIVE, WITHOUT_THEME = Subject("negative"), Subject("without_theme")
OTHER_THEMES = [Subject("theme", f"theme{number}") for number in range(7)]


class Stream:
    """Counts by date. Seven other themes occur, so that thresholds are those of eight themes."""

    def __init__(self):
        self.subjects, self.reviews, self.complaints = {}, [], []
        self.creation_days = {}

    def add_reviews(self, dates, review_count, complaints=None, *, delay=1, source=0, version=None):
        for date in [dates] if isinstance(dates, int) else dates:
            keys = (date + delay, date, source)
            counts = {**(complaints or {}), OTHER_THEMES[date % 7]: 1}
            version_index = -1
            if version:
                subject = Subject("app_version", version, str(source))
                counts[subject], version_index = counts[NEGATIVE], self._get_index(subject)
            self.reviews.append((*keys, version_index, review_count))
            self.complaints += [(*keys, self._get_index(key), n) for key, n in counts.items()]
        return self

    def _get_index(self, subject):
        return self.subjects.setdefault(subject, len(self.subjects))

    def build_counts(self):
        tables = (CountTable(*np.array(rows).T) for rows in (self.reviews, self.complaints))
        return ReviewCounts(list(self.subjects), *tables, self.creation_days)

    def get_states(self, day):
        detections = detect_daily_alerts(self.build_counts(), day)
        return {episode.subject: state for episode, state in detections}

    def list_states(self, subject, days):
        return [self.get_states(day).get(subject) for day in days]


def build_history(review_count=100, complaints=None, **options):
    return Stream().add_reviews(range(1, 29), review_count, complaints or {BILLING: 2}, **options)


def test_one_day_surge_is_announced_once_then_resolved():
    stream = build_history().add_reviews(29, 100, {BILLING: 23})
    for date, count in enumerate([1, 0, 1, 0, 1], 30):
        stream.add_reviews(date, 100, {BILLING: count})
    assert stream.list_states(BILLING, range(29, 36)) == [None, "new", "resolved", *[None] * 4]


def test_complaints_outside_themes_raise_alert():
    stream = build_history(100, {WITHOUT_THEME: 2}).add_reviews(29, 100, {WITHOUT_THEME: 35})
    assert stream.get_states(30) == {WITHOUT_THEME: "new"}


@pytest.mark.parametrize(
    ("history_days", "complaint_interval"), [(7, 2), (14, 4), (28, 2), (28, 1)]
)
def test_surge_at_low_volume_is_announced_on_its_day(history_days, complaint_interval):
    stream = Stream()
    for date in range(29 - history_days, 29):
        stream.add_reviews(date, 3 + date % 3, {BILLING: int(date % complaint_interval == 0)})
    assert stream.add_reviews(29, 14, {BILLING: 8}).get_states(30).get(BILLING) == "new"


def test_lasting_rise_stays_ongoing_until_it_ends():
    stream = (
        build_history()
        .add_reviews(range(29, 59), 100, {BILLING: 15})
        .add_reviews(59, 100, {BILLING: 2})
    )
    states = stream.list_states(BILLING, [30, 31, 36, 45, 59, 60])
    assert states == ["new", *["ongoing"] * 4, "resolved"]


def test_lasting_rise_keeps_its_original_baseline():
    stream = build_history().add_reviews(range(29, 49), 100, {BILLING: 15})
    ((episode, _),) = detect_daily_alerts(stream.build_counts(), 49)
    assert (episode.baseline_negative_count, episode.baseline_review_count) == (56, 2800)


def test_permanent_rise_expires_without_being_resolved_or_announced_again():
    stream = build_history().add_reviews(range(29, 180), 100, {BILLING: 15})
    first_day = 30 + MAX_EPISODE_DAYS
    days = [*range(first_day, first_day + 3), *range(first_day + 3, 180, 20)]
    assert set(stream.list_states(BILLING, days)) == {None}


def test_second_surge_is_new_and_not_masked_by_first():
    stream = (
        build_history()
        .add_reviews(29, 100, {BILLING: 60})
        .add_reviews(range(30, 34), 100, {BILLING: 2})
    )
    assert stream.add_reviews(34, 100, {BILLING: 15}).get_states(35) == {BILLING: "new"}


def test_surge_in_reviews_that_arrive_week_late_is_new_once():
    stream = (
        Stream()
        .add_reviews(range(1, 40), 100, {BILLING: 2})
        .add_reviews(29, 30, {BILLING: 30}, delay=8)
    )
    assert stream.list_states(BILLING, [36, 37, 38]) == [None, "new", None]


def test_source_that_is_always_week_late_raises_alerts():
    stream = build_history(delay=8).add_reviews([29, 30], 100, {BILLING: 20}, delay=8)
    assert stream.list_states(BILLING, [36, 37, 38]) == [None, "new", "ongoing"]


def test_surge_in_old_history_is_not_announced():
    stream = (
        Stream()
        .add_reviews(range(1, 60), 100, {BILLING: 2})
        .add_reviews(29, 30, {BILLING: 30}, delay=30)
    )
    assert stream.get_states(59) == {}


def test_late_source_with_fewer_complaints_raises_no_alert():
    stream = Stream().add_reviews(range(1, 60), 500, {BILLING: 150, NEGATIVE: 250})
    stream.add_reviews(range(1, 53), 1500, {BILLING: 30, NEGATIVE: 100}, delay=8, source=1)
    assert [stream.get_states(day) for day in (20, 30, 60)] == [{}, {}, {}]


def test_later_ingestion_days_do_not_change_alerts():
    stream = build_history().add_reviews(29, 100, {BILLING: 23})
    expected = detect_daily_alerts(stream.build_counts(), 30)
    stream.add_reviews(range(20, 40), 300, {BILLING: 90}, delay=11)
    assert detect_daily_alerts(stream.build_counts(), 30) == expected


def test_issue_is_new_on_day_that_creates_it_from_earlier_reviews():
    stream = build_history(200).add_reviews(range(29, 33), 200, {ISSUE: 6})
    stream.creation_days[ISSUE] = 32
    assert stream.list_states(ISSUE, [31, 32, 33]) == [None, "new", "ongoing"]


def test_steady_issue_is_not_compared_with_dates_long_before_its_creation():
    stream = build_history(200).add_reviews(range(29, 45), 200, {ISSUE: 1})
    stream.creation_days[ISSUE] = 30
    assert stream.list_states(ISSUE, [32, 36, 45]) == [None] * 3


def test_issue_raises_no_alert_in_first_week():
    assert (
        Stream().add_reviews(range(1, 7), 200).add_reviews(7, 200, {ISSUE: 12}).get_states(8) == {}
    )


def test_rise_in_negative_reviews_raises_alert():
    stream = build_history(200, {NEGATIVE: 40}).add_reviews(29, 200, {NEGATIVE: 80})
    assert stream.get_states(30) == {NEGATIVE: "new"}


@pytest.mark.parametrize(("review_count", "kind"), [(300, "volume_rise"), (20, "volume_drop")])
def test_volume_change_raises_alert(review_count, kind):
    stream = (
        Stream()
        .add_reviews(range(1, 29), 100)
        .add_reviews([29, 30], review_count)
        .add_reviews(31, 100)
    )
    assert stream.list_states(Subject(kind), [30, 31, 32]) == ["new", "ongoing", "resolved"]


def test_incomplete_latest_date_does_not_end_volume_rise():
    stream = (
        Stream()
        .add_reviews(range(1, 29), 95)
        .add_reviews(range(29, 33), 295)
        .add_reviews(range(1, 33), 5, delay=0)
    )
    assert stream.list_states(Subject("volume_rise"), [30, 31, 32]) == ["new", *["ongoing"] * 2]


def test_weekly_peak_raises_no_volume_alert():
    stream = Stream()
    for date in range(1, 24):
        stream.add_reviews(date, {0: 20, 1: 500}.get(date % 7, 100))
    assert not any(stream.get_states(day) for day in range(2, 25))


def test_incomplete_latest_dates_raise_no_volume_alert():
    stream = Stream().add_reviews(range(1, 30), 20).add_reviews(range(1, 30), 200, delay=4)
    assert not any(stream.get_states(day) for day in range(20, 31))


def test_worse_version_is_compared_with_numerically_previous_one():
    stream = build_history(100, {NEGATIVE: 20}, version="4.9")
    stream.add_reviews(29, 40, {NEGATIVE: 24}, version="4.10").add_reviews(
        29, 60, {NEGATIVE: 12}, version="4.9"
    )
    (episode, state), *_ = detect_daily_alerts(stream.build_counts(), 30)
    assert (episode.subject.name, episode.previous_version, state) == ("4.10", "4.9", "new")


def test_version_alert_is_resolved_once_next_version_replaces_it():
    stream = build_history(100, {NEGATIVE: 20}, version="1.0")
    stream.add_reviews([29, 30], 100, {NEGATIVE: 50}, version="1.1")
    stream.add_reviews(range(31, 40), 100, {NEGATIVE: 20}, version="1.2")
    states = stream.list_states(Subject("app_version", "1.1", "0"), [30, 31, 38, 39])
    assert states == ["new", "ongoing", "resolved", None]


def test_versions_of_different_sources_are_not_compared():
    stream = build_history(100, {NEGATIVE: 10}, version="1.0")
    stream.add_reviews(range(1, 29), 100, {NEGATIVE: 50}, version="7.0", source=1)
    assert stream.get_states(29) == {}


def test_first_day_raises_no_alert():
    assert Stream().add_reviews(1, 100, {BILLING: 90}).get_states(2) == {}


@pytest.mark.parametrize(("start_date", "state"), [(25, "new"), (31, "ongoing")])
def test_detect_period_alerts_derives_state_from_start_date(start_date, state):
    counts = build_history().add_reviews(range(29, 35), 100, {BILLING: 20}).build_counts()
    assert [item.state for item in detect_period_alerts(counts, start_date)] == [state]
