"""Checks that the format 1 fixture opens whole. Each platform's tests inherit `Format1Contract`."""

import csv
import io
import json
import tarfile
from collections import Counter
from pathlib import Path

import msgspec
import pytest

from cli.runtime.erasure_plan import plan_erasure
from cli.runtime.status import get_day_details, list_recent_days
from shared.dataset.export import write_csv
from shared.dataset.query import Query
from shared.dataset.query_engine import Dataset
from shared.domain.events import UpgradeRequested
from shared.domain.records import Day, File, build_dirty_patch
from shared.domain.report import Report
from shared.storage import paths
from shared.storage.serialization import decode_artifact, encode_artifact
from shared.storage.transactions import request_report_rebuild
from tests.contract.erasure import find_stored_objects, list_directories
from tests.support.crashes import crash_after_write
from tests.support.fakes.loopback import LoopbackServer
from tests.support.fakes.model import API_KEY, ModelServer
from tests.support.pipeline import InProcessPipeline

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "format_1"
REPORTED_DATES = ["2026-12-01", "2026-12-02", "2026-12-03", "2026-12-05"]
REVIEW_COUNTS = [55, 38, 20, 15]
FAILED_DATE = "2026-12-04"
NEXT_DATE = "2026-12-06"
THEMES = {
    "delivery": "Delivery time and parcels",
    "prices": "Prices and discounts",
    "returns": "Returns and refunds",
}


def extract_fixture(platform_name, directory):
    with tarfile.open(FIXTURE_DIRECTORY / f"{platform_name}.tar.gz") as archive:
        archive.extractall(directory, filter="data")
    return directory


def read_csv_rows(data):
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))


def read_report(pipeline, date):
    return json.loads(pipeline.object_store.read(paths.get_report_json_path(date)))


def count_reviews(pipeline):
    with Dataset(pipeline.object_store) as dataset:
        return [dataset.count(Query(day=date)).review_count for date in REPORTED_DATES]


def select_fields(actual, expected):
    """Return `actual` with only the fields of `expected`, since a release may add fields."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return {name: select_fields(actual[name], value) for name, value in expected.items()}
    if isinstance(expected, list) and isinstance(actual, list):
        return [select_fields(*pair) for pair in zip(actual, expected, strict=True)]
    return actual


def assert_same_status(view, expected):
    actual = json.loads(msgspec.json.encode(view))
    # The fixture's report location depends on where it is extracted.
    assert bool(actual["report"]) == bool(expected.pop("report"))
    assert select_fields(actual, expected) == expected


class Format1Contract:
    """Requires `fixture_directory`, and `open_platform(**settings)` on the fixture's data."""

    @pytest.fixture
    def model(self):
        with ModelServer() as server:
            server.is_blocked = lambda text: "BLOCKED" in text
            yield server

    @pytest.fixture
    def webhook_requests(self):
        return []

    @pytest.fixture
    def pipeline(self, open_platform, model, webhook_requests):
        def record_request(request):
            webhook_requests.append(request)
            return 200, {}, b""

        with LoopbackServer(record_request) as webhook:
            yield InProcessPipeline(
                open_platform(
                    themes=THEMES,
                    model={"provider": "gemini", "base_url": model.url, "api_key": API_KEY},
                    notify={"readers": webhook.url.replace("http", "json")},
                )
            )

    def test_status_is_unchanged(self, pipeline, fixture_directory):
        expected_directory = fixture_directory / "expected"
        expected_days = json.loads((expected_directory / "status.json").read_text())["days"]
        for view, expected in zip(list_recent_days(pipeline), expected_days, strict=True):
            assert_same_status(view, expected)
        for date in [*REPORTED_DATES, FAILED_DATE]:
            expected = json.loads((expected_directory / f"status-{date}.json").read_text())
            assert_same_status(get_day_details(pipeline, date), expected)

    def test_upgrade_needs_no_input_and_changes_no_report(self, pipeline, model):
        for stored_object in list(pipeline.object_store.walk(pipeline.settings.input.prefix)):
            pipeline.object_store.delete(stored_object.name)
        expected = [read_report(pipeline, date) for date in REPORTED_DATES]
        pipeline.run_until_idle(UpgradeRequested())
        assert [read_report(pipeline, date) for date in REPORTED_DATES] == expected
        assert count_reviews(pipeline) == REVIEW_COUNTS
        assert pipeline.bus.outcomes == []
        assert model.calls == []

    @pytest.mark.parametrize("write_index", [0, 3, 6, 15])
    def test_interrupted_upgrade_resumes(self, pipeline, monkeypatch, write_index):
        crash_after_write(monkeypatch, pipeline.object_store, write_index)
        with pytest.raises(InterruptedError):
            pipeline.run_until_idle(UpgradeRequested())
        pipeline.sweep()
        assert count_reviews(pipeline) == REVIEW_COUNTS

    def test_report_rebuild_keeps_totals_and_sends_nothing(self, pipeline):
        pipeline.sweep()
        pipeline.bus.outcomes.clear()
        expected = [read_report(pipeline, date)["totals"] for date in REPORTED_DATES]
        request_report_rebuild(pipeline, REPORTED_DATES)
        pipeline.run_until_idle()
        assert [read_report(pipeline, date)["totals"] for date in REPORTED_DATES] == expected
        assert pipeline.bus.outcomes == []

    def test_exports_are_unchanged(self, pipeline, fixture_directory):
        pipeline.sweep()
        for date in REPORTED_DATES:
            stream = io.BytesIO()
            with Dataset(pipeline.object_store) as dataset:
                write_csv(dataset, Query(day=date), stream)
            expected_path = fixture_directory / f"expected/export-{date}.csv"
            data = expected_path.read_bytes()
            data = data.replace(b"+33 6 39 98 12 34", b"[phone]")
            expected = read_csv_rows(data.replace(b"jo@example.org", b"[email]"))
            assert select_fields(read_csv_rows(stream.getvalue()), expected) == expected

    def test_upgrade_redacts_stored_texts(self, pipeline, model):
        assert "results" in list_directories(find_stored_objects(pipeline, "jo@example.org"))
        pipeline.sweep()
        for value in ("39 98 12 34", "jo@example.org"):
            assert list_directories(find_stored_objects(pipeline, value)) == {"incoming"}
        (match,) = plan_erasure(pipeline, search="06 39 98 12 34").matches
        assert match.text == "Nobody came, call me on [phone] or write to [email]."
        assert model.calls == []

    def test_reports_decode_without_losing_a_field(self, pipeline):
        for date in REPORTED_DATES:
            expected = read_report(pipeline, date)
            report = decode_artifact(
                pipeline.object_store.read(paths.get_report_json_path(date)), Report
            )
            assert select_fields(json.loads(encode_artifact(report)), expected) == expected

    def test_replay_changes_nothing_and_calls_no_model(self, pipeline, model):
        pipeline.sweep()
        pipeline.bus.outcomes.clear()
        for date in REPORTED_DATES:
            expected = read_report(pipeline, date)
            pipeline.close_day(date)
            assert read_report(pipeline, date) == expected
        assert pipeline.bus.outcomes == []
        assert model.calls == []

    def test_pending_notification_is_delivered_once(self, pipeline, webhook_requests):
        pipeline.sweep()
        pipeline.sweep()
        assert len(webhook_requests) == 1
        assert b"2026-12-05" in webhook_requests[0].body
        assert pipeline.state_store.find(Day, active=True) == []

    def test_next_day_has_earlier_days_in_its_trend(self, pipeline, fixture_directory):
        pipeline.upload(NEXT_DATE, "new.csv", b"text\nThe parcel was left next door.\n")
        pipeline.close_day(NEXT_DATE)
        history = read_report(pipeline, NEXT_DATE)["history"]
        expected = Counter(
            row["date"] or date
            for date in REPORTED_DATES
            for row in read_csv_rows(
                (fixture_directory / f"expected/export-{date}.csv").read_bytes()
            )
        )
        assert {summary["date"]: summary["totals"]["reviews"] for summary in history} == expected

    def test_resent_exports_are_duplicates(self, pipeline, model, fixture_directory):
        for date in ("2026-12-01", "2026-12-02"):
            for path in (fixture_directory / "inputs" / date).iterdir():
                pipeline.upload(NEXT_DATE, f"{date}/{path.name}", path.read_bytes())
        new_texts = [f"New review {index} about the parcel." for index in range(30)]
        pipeline.upload(NEXT_DATE, "new.csv", "\n".join(["text", *new_texts]).encode())
        pipeline.close_day(NEXT_DATE)
        totals = read_report(pipeline, NEXT_DATE)["totals"]
        assert totals["reviews"] == len(new_texts)
        assert totals["duplicates"] == 115
        # Every other text, including the one that the content filter blocked, is cached.
        assert len(model.requested_texts) == len(new_texts)

    def test_late_file_revises_a_day_from_stored_results(self, pipeline):
        date = "2026-12-01"
        previous_files = read_report(pipeline, date)["files"]
        pipeline.upload(date, "z-late.csv", b"text\nThe parcel was left next door.\n")
        pipeline.close_day(date)
        report = read_report(pipeline, date)
        assert report["totals"]["reviews"] == 56
        for actual, expected in zip(report["files"][:-1], previous_files, strict=True):
            assert actual["by_theme"] == expected["by_theme"]
            assert len(actual["notes"]) == len(expected["notes"])
            assert [rejection["first_rows"] for rejection in actual["rejections"]] == [
                rejection["first_rows"] for rejection in expected["rejections"]
            ]

    def test_stored_texts_become_message_codes(self, pipeline):
        app_file, shop_file = sorted(
            pipeline.state_store.find(File, day="2026-12-01"), key=lambda file: file.name
        )
        assert app_file.stats.rejections[0].reason.code == "invalid_json_line"
        assert app_file.stats.warnings[0].parameters == {"count": 1, "row": 4}
        assert shop_file.stats.rejections[0].reason.code == "model_content_filter"

    def test_partly_rewritten_records_read_the_same(self, pipeline):
        """An upgrade that stops after any write leaves every record readable and equal."""

        def read_files():
            return [file.copy_with(version="") for file in pipeline.state_store.find(File)]

        expected = read_files()
        for file in pipeline.state_store.find(File):
            pipeline.state_store.commit(file, build_dirty_patch(file.day))
            assert read_files() == expected
        assert pipeline.state_store.get(Day, "2026-12-02").revision == 2
