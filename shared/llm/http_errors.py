"""Classification of a model server's error responses.

A response body may echo the request in any encoding, so these functions match patterns in it but
never copy it into a message.
"""

import re

from shared.domain.errors import PermanentError, TransientError, VeilleError
from shared.i18n.messages import Message, build_message
from shared.llm.completion import CompletionRequest, InternalServerError, RateLimitError

_CONTEXT_OVERFLOW = re.compile(
    r"context[ _](size|length|window)|maximum model length|input token count|prompt is too long",
    re.IGNORECASE,
)
_CREDIT_EXHAUSTED = re.compile(
    r"insufficient[_ ](quota|credits?|balance)|credits are depleted|credit balance is too low"
    r"|spend(ing)? cap|billing_hard_limit",
    re.IGNORECASE,
)
_DAILY_QUOTA = re.compile(r"per[-_ ]?day|daily (quota|limit)", re.IGNORECASE)


class ResponseError(Exception):
    """An HTTP error response. `body` is excluded from `str()` and `repr()`."""

    def __init__(self, status: int, body: str, retry_after: float = 0) -> None:
        super().__init__(status)
        self.status = status
        self.body = body
        self.retry_after = retry_after

    def is_context_overflow(self, request: CompletionRequest) -> bool:
        return self.status == 413 or (
            self.status in (400, 422) and self.has_match(_CONTEXT_OVERFLOW, request)
        )

    def has_match(self, pattern: re.Pattern[str], request: CompletionRequest) -> bool:
        """Return whether `pattern` matches a part of `body` that is not an echo of `request`."""
        prompt = f"{request.instructions}\n{request.text}".lower()
        return any(match[0].lower() not in prompt for match in pattern.finditer(self.body))


def classify_error(
    error: ResponseError, request: CompletionRequest, model: str
) -> VeilleError | None:
    """Return the error for a billing, quota or transient failure, or None for any other."""
    status = error.status

    def describe_error(code: str) -> Message:
        return build_message(code, model=model, status=status)

    if status == 402 or (status in (400, 403, 429) and error.has_match(_CREDIT_EXHAUSTED, request)):
        return PermanentError(describe_error("model_credit_exhausted"))
    if status == 429 and error.has_match(_DAILY_QUOTA, request):
        return PermanentError(describe_error("model_daily_quota_exhausted"))
    if status == 429:
        return RateLimitError(describe_error("model_rate_limited"), error.retry_after)
    if status >= 500 or status in (
        408,
        409,
        498,
        499,
    ):  # 498 is Groq's status for no flex capacity.
        error_type = InternalServerError if status == 500 else TransientError
        return error_type(describe_error("model_server_status"))
    return None
