"""The format version of each stored artifact, and the functions that upgrade older versions.

An artifact is upgraded in memory when it is read, and stored in the current format when it is
next written. No stored data is modified in place, so an interrupted upgrade loses nothing.
"""

from collections.abc import Callable
from typing import Any

from shared.domain.errors import PermanentError
from shared.storage.migrations import format_1

type Fields = dict[str, Any]
type Migration = Callable[[Fields], Fields]

MIGRATIONS: dict[str, tuple[Migration, ...]] = {
    # State store collections. A `Patch` keeps the format of the record that it modifies, so a
    # field that is patched or queried must keep its stored name and type.
    "days": (),
    "files": (format_1.upgrade_file,),
    "slots": (format_1.upgrade_slots,),
    "claims": (),
    "progress": (),
    "operations": (),
    "watch": (),
    "digests": (),
    "bills": (),
    "asking": (),
    "hash_key": (),
    "privacy_policy": (),
    # Objects and cache entries.
    "processing_config": (),
    "shard_stats": (format_1.upgrade_shard_stats,),
    "task_failure": (format_1.upgrade_task_failure,),
    "prediction": (format_1.upgrade_prediction,),
    "report": (),
    "rejected_row": (),
    "tombstone": (),
    "examples": (),
    "source_state": (),
    "issue_catalog": (),
    "corrections": (),
    "training_set": (),
    # Tables and arrays.
    "shard_reviews": (dict,),  # Upgraded by `iter_result_batches`.
    "identity_index": (),
    "dataset": (),
    "issue_assignments": (),
    "relabelled_reviews": (),
}
"""For each artifact, the function at index `n` upgrades format `n + 1` to format `n + 2`."""


def get_format_version(artifact: str) -> int:
    """Return the format in which this release writes `artifact`."""
    return len(MIGRATIONS[artifact]) + 1


def check_format_version(artifact: str, version: int, supported_version: int) -> None:
    """Raise `PermanentError` if `version` was written by a later release."""
    if version > supported_version:
        raise PermanentError(
            f"The stored {artifact} data has format {version}, and this release reads up to "
            f"format {supported_version}. Upgrade Veille."
        )


def upgrade_fields(artifact: str, version: int, fields: Fields) -> Fields:
    """Return `fields`, which have format `version`, in the current format of `artifact`."""
    check_format_version(artifact, version, get_format_version(artifact))
    for migration in MIGRATIONS[artifact][version - 1 :]:
        fields = migration(fields)
    return fields
