"""The schema of a task's result tables."""

import pyarrow as pa

from shared.storage.migrations import get_format_version

REVIEWS_SCHEMA = pa.schema(
    [
        ("day", pa.date32()),
        ("result", pa.string()),
        ("file", pa.string()),
        ("row", pa.int64()),
        ("key", pa.string()),  # Read only in format 1. The dataset has the review's key.
        ("text", pa.string()),
        ("rating", pa.float64()),
        ("date", pa.date32()),
        ("sentiment", pa.string()),
        ("themes", pa.list_(pa.struct([("theme", pa.string()), ("sentiment", pa.string())]))),
        ("source_id", pa.string()),
        ("dimensions", pa.map_(pa.string(), pa.string())),
        ("identity", pa.binary()),
        # Set only if the label is from another configuration than the file's.
        ("fingerprint", pa.string()),
        ("is_erased", pa.bool_()),
        ("masked_hashes", pa.list_(pa.string())),
        ("embedding", pa.binary()),
    ],
    metadata={"format": str(get_format_version("shard_reviews"))},
)
