"""Removes one guard of the protocol, to show that the simulation detects its absence.

Each function changes the ports or the injected components of one `Simulation`.
"""

import math
from dataclasses import replace

from msgspec import structs

from job.classification.reservations import TextReservation
from job.worker.task import Task
from shared.domain.events import Outcome, Sweep
from shared.domain.records import Day, Patch, Slots
from shared.storage import paths
from tests.simulation.fakes import FakeHandlerComponents
from tests.simulation.scheduler import get_current_process


def remove_slot_precondition(simulation):
    records = simulation.records
    apply_write = records.apply_write

    def apply_unconditionally(write):
        if isinstance(write, Slots) and (stored_slots := records.get(Slots, write.id)):
            write = write.copy_with(version=stored_slots.version)
        return apply_write(write)

    records.apply_write = apply_unconditionally


def remove_execution_binding(simulation):
    def run_unbound_task(platform, claim_id, execution_name, *arguments):
        return Task(platform, get_current_process().execution.claim, *arguments).run()

    simulation.runner.run_task = run_unbound_task


def remove_day_version_increment(simulation):
    """A patch still marks the Day as dirty, but no longer conflicts with a concurrent commit."""
    records = simulation.records
    apply_write = records.apply_write

    def apply_with_same_version(write):
        record = apply_write(write)
        if isinstance(write, Patch) and (stored_day := records.get(Day, write.id)):
            return structs.replace(record, version=stored_day.version)
        return record

    records.apply_write = apply_with_same_version


def remove_republishing(simulation):
    """The sweep still collects claims, requeues files and lists the days that are due."""
    publish = simulation.bus.publish

    def publish_unless_from_sweep(event):
        if not isinstance(get_current_process().event, Sweep) or event.topic == "listing":
            publish(event)

    simulation.bus.publish = publish_unless_from_sweep


def remove_notification_order(simulation):
    """A successful outcome is published and sent only after `done.json` has been written."""
    publish, write = simulation.bus.publish, simulation.object_store.write
    deferred_outcomes = {}

    def defer_outcome(event):
        if isinstance(event, Outcome) and event.status == "ok":
            deferred_outcomes[paths.get_done_marker_path(event.date)] = event
        else:
            publish(event)

    def write_then_notify(name, *arguments, **options):
        write(name, *arguments, **options)
        if outcome := deferred_outcomes.pop(name, None):
            publish(outcome)
            simulation.checker.on_notification(outcome)

    class DeferringComponents(FakeHandlerComponents):
        def send_notification(self, target, outcome, *arguments):
            return outcome.status == "ok" or super().send_notification(target, outcome, *arguments)

    simulation.bus.publish = defer_outcome
    simulation.object_store.write = write_then_notify
    simulation.handler_components = DeferringComponents(simulation)


def remove_digest_precondition(simulation):
    write = simulation.object_store.write

    def write_digest_unconditionally(name, data, if_generation=None):
        write(name, data, None if name.startswith(paths.DIGESTS_PREFIX) else if_generation)

    simulation.object_store.write = write_digest_unconditionally


def remove_superseded_keys(simulation):
    write = simulation.object_store.write

    def write_no_keys(name, data, if_generation=None):
        write(name, b"[]" if "/superseded/" in name else data, if_generation)

    simulation.object_store.write = write_no_keys


def remove_relabel_overlay(simulation):
    """The relabelling still rewrites the dataset, but synthesis does not find its labels."""
    stat = simulation.object_store.stat

    def stat_without_labels(name):
        is_hidden = name.startswith("results/relabelled/") and get_current_process().event
        return None if is_hidden else stat(name)

    simulation.object_store.stat = stat_without_labels


def remove_relabel_report_rebuild(simulation):
    commit = simulation.state_store.commit

    def commit_unless_report_rebuild(*writes):
        is_rebuild = isinstance(writes[0], Patch) and "needs_report_rebuild" in writes[0].set
        if not is_rebuild or get_current_process().event:
            commit(*writes)

    simulation.state_store.commit = commit_unless_report_rebuild


class UnreleasedReservation(TextReservation):
    def release(self):
        pass


class NonExpiringReservation(TextReservation):
    expiry_margin_seconds = math.inf


def remove_reservation_release(simulation):
    simulation.task_components = replace(
        simulation.task_components, create_reservation=UnreleasedReservation
    )


def remove_reservation_expiry(simulation):
    simulation.task_components = replace(
        simulation.task_components, create_reservation=NonExpiringReservation
    )


GUARD_REMOVERS = {
    "slot-precondition": remove_slot_precondition,
    "binding": remove_execution_binding,
    "day-bump": remove_day_version_increment,
    "republish": remove_republishing,
    "order": remove_notification_order,
    "digest-precondition": remove_digest_precondition,
    "superseded-keys": remove_superseded_keys,
    "relabel-overlay": remove_relabel_overlay,
    "relabel-reports": remove_relabel_report_rebuild,
    "reservation-release": remove_reservation_release,
    "reservation-expiry": remove_reservation_expiry,
}
