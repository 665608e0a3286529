"""The operation that embeds and clusters stored reviews that have no embedding."""

import functools
import itertools
import threading

import pyarrow as pa

from job.classification.embedding_service import (
    EmbedFunction,
    create_embedder,
    resolve_encoder_name,
)
from shared.analytics.issue_candidates import CANDIDATE_COLUMNS, build_candidate
from shared.analytics.issue_updates import update_day_issues
from shared.dataset.write_parts import list_dataset_days, rewrite_rows
from shared.domain.errors import TransientError
from shared.domain.records import Operation
from shared.llm.issue_titles import rewrite_issue_titles
from shared.storage.ports import Platform
from shared.storage.processing_config import build_processing_config, load_processing_config
from shared.storage.progress import ProgressRecorder
from shared.storage.transactions import mark_reports_stale, read_day

_EMBEDDING_BATCH_SIZE = 1000


def run_backfill(platform: Platform, operation: Operation, stop_event: threading.Event) -> None:
    settings, object_store = platform.settings, platform.object_store
    config = build_processing_config(settings)
    embed_texts = create_embedder(resolve_encoder_name(config, settings))
    row_count = operation.parameters.get("row_count", 0)
    progress = ProgressRecorder(platform, operation.claim or "", 0, row_count)
    for day in list_dataset_days(object_store):
        if stop_event.is_set():
            raise TransientError("The task was stopped before every day was clustered.")
        transform = functools.partial(_add_embeddings, embed_texts=embed_texts, progress=progress)
        has_new_embeddings = rewrite_rows(object_store, transform, days=[day])
        config_id = read_day(platform.state_store, day).config_id
        themes = (load_processing_config(config_id, object_store) if config_id else config).themes
        update = update_day_issues(
            object_store,
            day,
            themes=themes,
            language=settings.language,
            has_current_themes=themes == config.themes,
            on_days_changed=lambda days: mark_reports_stale(platform, days),
        )
        if update.examples_by_id and config.is_llm:
            rewrite_issue_titles(update.examples_by_id, platform, config, day)
        if has_new_embeddings or update.clustered_count:
            mark_reports_stale(platform, [day])


def _add_embeddings(
    table: pa.Table, embed_texts: EmbedFunction, progress: ProgressRecorder
) -> pa.Table:
    on_progress = progress.start_step(table.num_rows)
    rows = table.select(CANDIDATE_COLUMNS).to_pylist()
    pending_rows = [row for row in rows if row["text"] and build_candidate(row, "").needs_embedding]
    texts = list({row["text"]: None for row in pending_rows})
    embeddings: dict[str, bytes] = {}
    for batch in itertools.batched(texts, _EMBEDDING_BATCH_SIZE, strict=False):
        embeddings.update(zip(batch, embed_texts(batch), strict=True))
        on_progress(len(embeddings) / len(texts))
    on_progress(1)
    for row in pending_rows:
        row["embedding"] = embeddings[row["text"]]
    column = pa.array([row["embedding"] for row in rows], pa.binary())
    return table.set_column(table.schema.get_field_index("embedding"), "embedding", column)
