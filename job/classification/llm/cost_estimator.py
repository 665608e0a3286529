"""Estimates the cost of classifying texts from the batches and prompt that a job would send."""

import json
import math
from collections.abc import Sequence

from job.classification.llm.batch_queue import BatchQueue, get_batch_token_limit
from job.classification.llm.prompt import Prompt
from shared.domain.labels import Example, Usage
from shared.llm.completion import estimate_token_count
from shared.llm.naming import GROUPS_PER_REQUEST, MAX_REQUEST_COUNT
from shared.llm.pricing import get_model_price
from shared.settings.model import Tier
from shared.settings.root import Settings
from shared.storage.processing_config import ProcessingConfig

# Assumed: a key, one or two themes, and one or two marks. A comma shares the last mark's token.
_OUTPUT_TOKENS_PER_REVIEW = 4
# Assumed sizes, as input and output tokens.
_SUMMARY_TOKENS = (1500, 200)
_TITLE_TOKENS = (150, 15)
_REVIEWS_PER_NEW_ISSUE = 50
# The key, the colon and the line break around each review.
_LINE_OVERHEAD_TOKENS = 2.8
_SCHEMA_BYTES_PER_TOKEN = 3


class CostEstimator:
    def __init__(
        self,
        config: ProcessingConfig,
        examples: Sequence[Example],
        settings: Settings,
        tier: Tier | None = None,
    ) -> None:
        """`tier` is that of the classification requests, and defaults to `model.tier`."""
        self.price = get_model_price(config, settings, tier or settings.model.tier)
        self._standard_price = get_model_price(config, settings)
        self._has_issues = settings.issues.enabled
        prompt = Prompt(config.themes, examples)
        schema_tokens = len(json.dumps(prompt.schema)) // _SCHEMA_BYTES_PER_TOKEN
        self._prompt_tokens = estimate_token_count(prompt.instructions) + schema_tokens
        self._batch_limits = (
            settings.model.pack_reviews,
            get_batch_token_limit(config, settings.model),
        )

    def estimate_report_usage(self, new_text_count: int) -> Usage:
        """Return the usage of the summary, and of the titles of the issues that may form."""
        title_count = new_text_count // _REVIEWS_PER_NEW_ISSUE if self._has_issues else 0
        title_count = min(title_count, MAX_REQUEST_COUNT * GROUPS_PER_REQUEST)
        input_tokens, output_tokens = (
            summary_tokens + title_count * title_tokens
            for summary_tokens, title_tokens in zip(_SUMMARY_TOKENS, _TITLE_TOKENS, strict=True)
        )
        request_count = 1 + math.ceil(title_count / GROUPS_PER_REQUEST)
        return self._standard_price.calculate_usage(input_tokens, output_tokens, request_count)

    def estimate_usage(self, texts: Sequence[str]) -> Usage:
        batches, request_count = BatchQueue(texts, *self._batch_limits), 0
        while batches:
            batches.pop_batch()
            request_count += 1
        input_tokens = sum(map(estimate_token_count, texts)) + round(
            _LINE_OVERHEAD_TOKENS * len(texts)
        )
        return self.price.calculate_usage(
            input_tokens + request_count * self._prompt_tokens,
            _OUTPUT_TOKENS_PER_REVIEW * len(texts),
            request_count,
        )
