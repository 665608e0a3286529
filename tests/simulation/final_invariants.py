"""The invariants on the final state of each day, checked when the simulation is idle."""

import json
from collections import Counter

from shared.dataset.schema import get_day_prefix
from shared.domain.records import Day, File, Operation, Slots
from shared.domain.report import Report
from shared.storage import paths
from shared.storage.processing_config import build_processing_config, load_processing_config
from shared.storage.serialization import decode_artifact
from tests.simulation import reviews
from tests.simulation.fakes import read_dataset_rows
from tests.simulation.invariants import require


def check_final_state(simulation, dates, *, is_fault_free, relabel_themes=None):
    """If `is_fault_free`, no fault followed the last close, so only its files can fail a day.

    `relabel_themes` replaces the themes that processed each day.
    """
    state_store = simulation.records
    require(not any(slots.claims for slots in state_store.find(Slots)), "2: stuck with a slot held")
    require(not state_store.find(File, pending=True), "2: stuck with a file pending")
    states = {operation.state for operation in state_store.find(Operation)}
    require(states <= {"done", "failed"}, "2: stuck with an operation pending")
    require(not simulation.scheduler.processes, "2: stuck with a process alive")
    days, max_earlier_rejected = state_store.get_many(Day, dates), 0
    require(len(days) == len(dates), "2: stuck: a day has no record")
    for day in days:
        require(day.status and not day.active, "2: stuck:", day)
        _check_notifications(simulation, day)
        _check_files(simulation, day, is_fault_free)
        _check_totals(simulation, day, max_earlier_rejected, is_fault_free, relabel_themes)
        if day.published_revision:
            rejected_count = day.published_revision.summary.totals.rejected_count
            max_earlier_rejected = max(max_earlier_rejected, rejected_count)
    # A failed day keeps the rows of its last valid revision, whatever earlier days have since.
    if not any(day.status == "failed" and day.published_revision for day in days):
        _check_dataset(simulation, days, relabel_themes)


def _check_dataset(simulation, days, relabel_themes):
    """The dataset has each review once, in its latest version, with its day's labels."""
    expected = {}
    for day in days:
        themes = relabel_themes or _get_themes(simulation, day)
        for version in simulation.checker.new_versions.get(day.id, ()):
            text = reviews.build_text(version)
            labels = reviews.compute_labels(text, themes)
            expected[reviews.get_review_id(version)] = (day.id, text, *labels)
    rows = read_dataset_rows(
        simulation.objects, ["key", "source_id", "day", "text", "sentiment", "themes"]
    )
    actual = {
        int(row["source_id"]): (
            str(row["day"]),
            row["text"],
            row["sentiment"],
            {item["theme"]: item["sentiment"] for item in row["themes"]},
        )
        for row in rows
    }
    require(actual == expected, "3: wrong dataset:", actual, expected)
    require(len(rows) == len(expected), "3: a review is in the dataset twice")
    require(len({row["key"] for row in rows}) == len(rows), "3: two reviews have one key")


def _check_notifications(simulation, day):
    outcomes = simulation.checker.outcomes
    ids = [
        f"{day.id}-{revision}" for revision in simulation.checker.list_notified_revisions(day.id)
    ]
    require(all(item in outcomes for item in ids), "6: a notification is lost", day.id)
    last_outcome = outcomes[ids[-1]]
    require(
        last_outcome.status == day.status
        # A silent revision changes the status if it removes or restores all the day's reviews.
        or (
            last_outcome.revision < day.revision
            and {last_outcome.status, day.status} == {"ok", "empty"}
        ),
        "7: the last outcome is not the day's",
        last_outcome,
    )
    require(
        last_outcome.id in simulation.checker.notified_outcome_ids or day.failed_targets,
        "7: no target received",
        last_outcome.id,
    )
    ok_revisions = [outcomes[item].revision for item in ids if outcomes[item].status == "ok"]
    (done_marker,) = simulation.objects.read_many([paths.get_done_marker_path(day.id)])
    require(bool(done_marker) == bool(ok_revisions), "6: done.json is wrong", day.id)
    if last_outcome.status == "ok":
        require(
            json.loads(done_marker)["revision"] == last_outcome.revision,
            "6: done.json is old",
            day.id,
        )


def _check_files(simulation, day, is_fault_free):
    """The last revision has every file in the bucket."""
    frozen_day, files = simulation.checker.revision_states[day.id][day.revision]
    counted = {(file.object_name, file.content_hash) for file in files if file.state != "skipped"}
    input_objects = list(simulation.objects.walk(f"incoming/{day.id}/"))
    present = {
        (item.name, item.content_hash)
        for item in input_objects
        if paths.get_format_suffix(item.name)
    }
    skipped = {item.name for item in input_objects if not paths.get_format_suffix(item.name)}
    require(present <= counted, "3: a file is missing:", present - counted)
    require(
        skipped <= {file.object_name for file in files}, "3: a skipped file is not named", day.id
    )
    if is_fault_free:
        is_current = frozen_day.config_id == build_processing_config(simulation.settings).id
        require(is_current or not counted, "3: a replay kept the old themes", day.id)


def _check_totals(simulation, day, max_earlier_rejected, is_fault_free, relabel_themes):
    checker = simulation.checker
    files = checker.list_file_contents(day.id, day.revision)
    earlier_versions = checker.list_earlier_versions(day.id)
    status, expected = reviews.compute_expected_totals(
        files, earlier_versions, max_earlier_rejected
    )
    if day.status == "failed" and not is_fault_free:
        return
    require(
        (day.status == "failed") == (status == "failed"),
        f"2: {day.id} is {day.status}, not {status}:",
        day.error,
    )
    notified_totals = checker.outcomes[
        f"{day.id}-{checker.list_notified_revisions(day.id)[-1]}"
    ].totals
    actual = reviews.get_row_counters(notified_totals)
    # The outcome omits the reviews that a later day had edited when its revision was created.
    omitted_count = expected["reviews"] - actual["reviews"]
    may_omit = status != "failed" and simulation.objects.walk(paths.get_superseded_prefix(day.id))
    require(
        actual == _move_to_duplicates(expected, max(omitted_count, 0) if may_omit else 0),
        "3: wrong totals",
        day.id,
        actual,
        expected,
    )
    if status != "failed":
        versions = reviews.list_new_versions(files, earlier_versions)
        require(versions == checker.new_versions[day.id], "3: an earlier change is missed", day.id)
        report = decode_artifact(
            simulation.objects.read(paths.get_report_json_path(day.id)), Report
        )
        require(
            report.revision > checker.list_notified_revisions(day.id)[-1]
            or reviews.get_row_counters(report.totals) == actual,
            "5: the report and the outcome differ",
            day.id,
        )
        stored_versions = _list_stored_versions(simulation, day, versions)
        require(
            reviews.get_row_counters(report.totals)
            == _move_to_duplicates(expected, expected["reviews"] - len(stored_versions)),
            "9: the report and the dataset differ",
            day.id,
        )
        require(day.status == ("ok" if stored_versions else "empty"), "2: wrong status", day.id)
        themes = relabel_themes or _get_themes(simulation, day)
        labels = reviews.count_text_labels(map(reviews.build_text, stored_versions), themes)
        require(reviews.get_label_counts(report.totals) == labels, "3: wrong labels", day.id)
        for file in report.files:
            row_count = (
                file.review_count
                + file.without_text_count
                + file.duplicate_count
                + file.rejected_count
            )
            require(file.row_count == row_count, "3: a row is not accounted for", file)


def _list_stored_versions(simulation, day, versions):
    """Return those of `versions`, which `day` added, that no later day has replaced."""
    latest_versions = reviews.select_latest_versions(versions)
    rows = read_dataset_rows(simulation.objects, ["source_id"], get_day_prefix(day.id))
    stored_ids = {int(row["source_id"]) for row in rows}
    return [version for key, version in latest_versions.items() if key in stored_ids]


def _move_to_duplicates(totals, count):
    return totals - Counter(reviews=count) + Counter(duplicates=count)


def _get_themes(simulation, day):
    frozen_day, _ = simulation.checker.revision_states[day.id][day.revision]
    return tuple(load_processing_config(frozen_day.config_id, simulation.objects).themes)
