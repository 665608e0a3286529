"""Object names in the bucket or the home directory."""

import re

from shared.domain.dates import is_date
from shared.domain.records import File

TABLE_SUFFIXES = (".csv", ".tsv")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods")
SUFFIXES = (*TABLE_SUFFIXES, *JSON_SUFFIXES, *WORKBOOK_SUFFIXES, ".parquet")
FETCHED_FILE_SUFFIX = ".veille.jsonl"
"""Identifies an input that a connector wrote. `[input]` does not apply to it."""
SOURCE_STATE_PREFIX = "recipes/sources/"

REVIEWS_FILE = "reviews.parquet"
RATINGS_FILE = "ratings.parquet"
REJECTED_FILE = "rejected.jsonl"
STATS_FILE = "stats.json"

METRICS_FILE = "figures.json"
REPORT_FILE = "report.json"
PAGE_FILE = "report.html"
DONE_MARKER_FILE = "done.json"

REMOVED_INPUTS_PREFIX = "removed/"
REPORTS_PREFIX = "reports/"
REPORT_INDEX_PATH = "reports/index.html"
MONTH_INDEXES_PREFIX = "reports/months/"
DIGESTS_PREFIX = "reports/weekly/"
PERIOD_REPORTS_PREFIX = "reports/periods/"

SELECTION_FILE = "selection.npz"
IDENTITY_INDEX_FILE = "index.npz"
IDENTITY_HASHES_FILE = "hashes.npy"

_IGNORED_NAME_PATTERN = re.compile(
    r"""(^|/)(\.|~\$|__MACOSX/|_temporary/|gcloud/tmp/)
    | (^|/)(thumbs\.db|desktop\.ini|_SUCCESS)$
    | (/|~|\.(tmp|temp|part|partial|filepart|crdownload|swp)|_\.gstmp|_\$folder\$)$""",
    re.IGNORECASE | re.VERBOSE,
)


def get_format_suffix(name: str) -> str | None:
    """Return the suffix of `name`, ignoring `.gz`, or None if its format is unsupported."""
    uncompressed_name = name.lower().removesuffix(".gz")
    return next((suffix for suffix in SUFFIXES if uncompressed_name.endswith(suffix)), None)


def is_ignored(name: str) -> bool:
    """Return whether `name`, relative to the input prefix, is hidden, temporary or a marker."""
    return _IGNORED_NAME_PATTERN.search(name) is not None


def parse_input_name(name: str, prefix: str) -> tuple[str, str] | None:
    """Return the date and the relative name of an input, or None if `name` is not an input."""
    date, _, relative_name = name.removeprefix(prefix).partition("/")
    if (
        name.startswith(prefix)
        and relative_name
        and is_date(date)
        and not is_ignored(relative_name)
    ):
        return date, relative_name
    return None


def get_config_path(config_id: str) -> str:
    return f"recipes/{config_id}.json"


def get_examples_path(content_hash: str, suffixes: str) -> str:
    return f"recipes/examples-{content_hash}{suffixes}"


def get_active_training_path(untrained_fingerprint: str) -> str:
    return f"corrections/active-training/{untrained_fingerprint}"


def get_source_state_path(source_name: str) -> str:
    return f"{SOURCE_STATE_PREFIX}{source_name}.json"


def get_task_prefix(date: str, result_id: str, task_index: int) -> str:
    """Return the prefix under which one task writes its shard of one file."""
    return f"results/{date}/{result_id}/task-{task_index}/"


def list_task_prefixes(file: File) -> list[str]:
    """Return the prefix that each task of `file` writes its results to."""
    return [
        get_task_prefix(file.day, file.result_id, task_index)
        for task_index in range(file.task_count)
    ]


def get_failure_path(task_prefix: str, claim_id: str) -> str:
    return f"{task_prefix}failure-{claim_id}.json"


def get_revision_prefix(date: str, revision: int, content_hash: str) -> str:
    return f"reports/{date}/revisions/{revision}-{content_hash}/"


def get_identity_prefix(date: str, content_hash: str) -> str:
    return f"identity/{date}/{content_hash}/"


def get_identity_month(identity_prefix: str) -> str:
    return identity_prefix.split("/")[1][:7]


def get_month_hashes_path(month: str) -> str:
    return f"identity/months/{month}.npy"


def get_report_json_path(date: str) -> str:
    return f"reports/{date}/{REPORT_FILE}"


def get_digest_prefix(date: str) -> str:
    """Return the prefix of the digest of the week that ends on `date`."""
    return f"{DIGESTS_PREFIX}{date}/"


def get_month_index_path(month: str) -> str:
    return f"{MONTH_INDEXES_PREFIX}{month}.html"


def get_report_html_path(date: str) -> str:
    return f"reports/{date}/{PAGE_FILE}"


def get_superseded_prefix(date: str) -> str:
    """Return the prefix of the lists of the reviews of `date` that later days have edited."""
    return f"identity/{date}/superseded/"


def get_removed_input_path(date: str, name: str) -> str:
    return f"{REMOVED_INPUTS_PREFIX}{date}/{name}"


def get_done_marker_path(date: str) -> str:
    return f"reports/{date}/{DONE_MARKER_FILE}"
