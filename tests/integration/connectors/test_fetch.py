"""Paging, retries, authentication and crash recovery of the three connectors."""

import dataclasses
import email.utils
import errno
from unittest import mock

import pytest

from job.connectors import google_play, writer
from job.connectors.api_client import RateLimit
from job.connectors.fetch import fetch_due_sources, fetch_source
from shared.platforms.embedded.object_store import LocalObjectStore
from tests.integration.connectors.environment import (
    DAY_SECONDS,
    FIRST_DAY,
    START_TIME,
    build_reviews,
)
from tests.support.fakes.loopback import LoopbackServer
from tests.support.fakes.review_stores import AUTHOR_NAME, StoreReview


def list_ids(reviews):
    return sorted(review.id for review in reviews)


def test_fetch_stores_every_page_without_author(environment, store):
    store.reviews = build_reviews(5)
    assert environment.fetch_one().error is None
    assert environment.list_stored_ids() == list_ids(store.reviews)
    (path,) = environment.list_input_paths()
    assert path.parent == environment.home / "incoming" / FIRST_DAY / store.source["name"]
    assert AUTHOR_NAME.encode() not in environment.read_all_bytes()


def test_fetch_without_reviews_advances_cursor(environment, store):
    assert environment.fetch_one().error is None
    assert environment.list_input_paths() == []
    assert environment.read_state().cursor == START_TIME


@pytest.mark.parametrize("fixture_name", ["play", "app_store"])
def test_fetch_continues_after_empty_page_with_next_link(environment, request, fixture_name):
    store = request.getfixturevalue(fixture_name)
    store.reviews, store.empty_page_numbers = build_reviews(5), {2}
    environment.fetch_one()
    assert environment.list_stored_ids() == list_ids(store.reviews)


@pytest.mark.parametrize(
    ("status", "retry_after", "body", "expected_delay"),
    [
        (429, "1800", b"", 1800),  # Longer than the lifetime of an App Store token.
        (429, email.utils.formatdate(START_TIME + 90, usegmt=True), b"", 90),
        (429, "", b"", 5),
        (403, "", b'{"reason": "rateLimitExceeded"}', 5),
    ],
)
def test_fetch_waits_after_rate_limit(
    environment, store, status, retry_after, body, expected_delay
):
    store.reviews = build_reviews(5)
    store.page_hooks[2] = lambda: (status, {"Retry-After": retry_after}, body)
    environment.fetch_one()
    assert environment.clock.delays == [expected_delay]
    assert environment.list_stored_ids() == list_ids(store.reviews)


def test_fetch_fails_without_waiting_for_retry_after_above_limit(environment, trustpilot):
    trustpilot.page_hooks[1] = lambda: (429, {"Retry-After": "86400"}, b"")
    assert environment.fetch_one().error.code == "source_rate_limited"
    assert environment.clock.delays == []


def test_fetch_stays_within_request_quota(environment, play, monkeypatch):
    monkeypatch.setattr(google_play, "RATE_LIMIT", RateLimit(2, 3600))
    play.reviews = build_reviews(5)
    environment.fetch_one()
    assert environment.clock.delays == [3600]


def test_fetch_refreshes_expired_google_token(environment, play):
    play.reviews = build_reviews(5)
    play.page_hooks[1] = play.scopes_by_token.clear
    environment.fetch_one()
    assert play.issued_token_count == 2
    assert environment.list_stored_ids() == list_ids(play.reviews)


def test_fetch_accepts_individual_app_store_key(environment, app_store):
    del app_store.source["issuer_id"]
    assert environment.fetch_one().error is None


def test_overlapping_fetch_stores_only_late_and_edited_reviews(environment, store):
    store.reviews = build_reviews(5)
    environment.fetch_one()
    environment.advance_days(1)
    store.reviews[3].text, store.reviews[3].edited_at = "Now resolved.", START_TIME + 100
    store.reviews += build_reviews(1, age_days=4, prefix="late")
    assert environment.fetch_one().stored_count == 2
    expected = {store.reviews[3].text, store.reviews[5].text}
    assert {line["text"] for line in environment.read_lines()[5:]} == expected


def test_fetch_stores_review_once_when_pages_shift(environment, store):
    store.reviews = build_reviews(5)
    store.page_hooks[2] = lambda: store.reviews.extend(build_reviews(1, 0, "new"))
    environment.fetch_one()
    environment.advance_days(1)
    environment.fetch_one()
    assert environment.list_stored_ids() == list_ids(store.reviews)


@pytest.mark.parametrize("reviews_per_file", [2, 100])
def test_fetch_resumes_after_crash_between_pages(environment, store, monkeypatch, reviews_per_file):
    monkeypatch.setattr(writer, "MAX_REVIEWS_PER_FILE", reviews_per_file)
    store.reviews = build_reviews(5)
    store.page_hooks[2] = lambda: (503, {}, b"")
    platform = environment.open_platform()
    # `SystemExit` bypasses the error handling, so nothing more is written, as after SIGKILL.
    with (
        mock.patch.object(environment.clock, "sleep", side_effect=SystemExit),
        pytest.raises(SystemExit),
    ):
        fetch_source(platform, platform.settings.sources[0], FIRST_DAY)
    assert environment.read_state().cursor is None
    assert environment.read_state().error.code == "source_fetch_incomplete"
    environment.fetch_one()
    assert environment.list_stored_ids() == list_ids(store.reviews)


def test_fetch_keeps_cursor_when_file_write_fails(environment, trustpilot):
    trustpilot.reviews = build_reviews(3)
    write_object = LocalObjectStore.write

    def fail_input_write(self, name, *arguments, **options):
        if name.startswith("incoming/"):
            raise OSError(errno.ENOSPC, "No space left on device")
        write_object(self, name, *arguments, **options)

    with mock.patch.object(LocalObjectStore, "write", fail_input_write):
        assert str(environment.fetch_one().error) == "No space left on device"
    assert environment.read_state().cursor is None
    environment.fetch_one()
    assert environment.list_stored_ids() == list_ids(trustpilot.reviews)


def test_failed_fetch_keeps_earlier_pages(environment, store):
    store.reviews = build_reviews(5)
    store.page_hooks[2] = lambda: (200, {}, b"<html>")
    assert environment.fetch_one().error.code == "source_response_invalid"
    assert environment.list_stored_ids() == list_ids(store.reviews[:2])
    environment.fetch_one()
    assert environment.list_stored_ids() == list_ids(store.reviews)


@pytest.mark.parametrize("mechanism", ["link", "redirect"])
def test_fetch_sends_no_request_to_other_origin(environment, app_store, mechanism):
    app_store.reviews, requests = build_reviews(5), []
    with LoopbackServer(requests.append) as other_server:
        if mechanism == "link":
            app_store.link_origin = other_server.url
        else:
            app_store.page_hooks[2] = lambda: (302, {"Location": other_server.url}, b"")
        assert environment.fetch_one().error is not None
    assert requests == []


@pytest.mark.parametrize("is_malformed", [False, True])
def test_invalid_credentials_are_not_stored_or_logged(environment, store, caplog, is_malformed):
    credentials = "s3cr3t\nvalue" if is_malformed else store.build_credentials("revoked")
    environment.set_credentials(store, credentials)
    (result,) = fetch_due_sources(environment.open_platform(), FIRST_DAY)
    assert result.error.code.startswith(("source_denied", "source_credentials_invalid"))
    output = caplog.text.encode() + environment.read_all_bytes()
    for fragment in (b"s3cr3t", b"revoked", b"PRIVATE KEY", b"Bearer"):
        assert fragment not in output


def test_fetch_reads_credentials_file_relative_to_config(environment, trustpilot):
    environment.set_credentials(trustpilot, "")
    assert environment.fetch_one().error.code == "source_credentials_missing"
    trustpilot.source["credentials_file"] = "key.txt"
    assert environment.fetch_one().error.code == "source_file_unreadable"
    key_path = environment.config_path.with_name("key.txt")
    key_path.write_text(trustpilot.build_credentials() + "\r\n", "utf-8-sig")
    assert environment.fetch_one().error is None


def test_fetch_due_sources_retries_only_failed_source(environment, play, trustpilot):
    play.page_hooks[1] = lambda: (404, {}, b"")
    platform = environment.open_platform()
    fetch_due_sources(platform, FIRST_DAY)
    assert [result.source for result in fetch_due_sources(platform, FIRST_DAY)] == ["android"]


@pytest.mark.parametrize("fixture_name", ["app_store", "trustpilot"])
def test_fetch_reads_beyond_overlap_only_in_backfill(environment, request, fixture_name):
    store = request.getfixturevalue(fixture_name)
    store.reviews = build_reviews(1) + build_reviews(9, 100, "old")
    assert environment.fetch_one().stored_count == 1
    assert store.page_request_count == 1
    assert environment.fetch_one(since=START_TIME - 101 * DAY_SECONDS).stored_count == 10
    assert len(environment.read_state().versions) == 1


def test_play_bucket_adds_history_and_ratings_once(environment, play):
    play.source["bucket"] = f"gs://{play.bucket}/reviews/"
    play.reviews = build_reviews(3)
    rating = StoreReview("", "", START_TIME - 5 * DAY_SECONDS)
    play.bucket_reviews = [*play.reviews, *build_reviews(2, 70, "old"), rating]
    assert environment.fetch_one(since=START_TIME - 80 * DAY_SECONDS).stored_count == 6
    environment.advance_days(9)
    assert environment.fetch_one().stored_count == 0


def test_play_bucket_does_not_revert_edit(environment, play):
    play.source["bucket"] = play.bucket
    play.bucket_reviews = build_reviews(1, age_days=3)
    play.reviews = [dataclasses.replace(play.bucket_reviews[0], text="Fixed", edited_at=START_TIME)]
    environment.fetch_one()
    environment.advance_days(8)
    environment.fetch_one()
    assert [line["text"] for line in environment.read_lines()] == ["Fixed"]
