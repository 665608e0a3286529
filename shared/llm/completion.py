"""The provider-independent interface to a language model."""

from typing import Any, Literal, Protocol

from msgspec import Struct

from shared.domain.errors import TransientError
from shared.domain.labels import Usage
from shared.i18n.messages import Message
from shared.settings.model import Tier

FinishReason = Literal["stop", "truncated", "blocked", "too_long"]


class CompletionRequest(Struct, frozen=True):
    instructions: str
    text: str
    max_tokens: int
    """Output limit for the response text. The client adds an allowance for thinking."""
    schema: dict[str, Any] | None = None
    tier: Tier = "standard"


class Completion(Struct, frozen=True):
    text: str
    """The response text, without thinking blocks."""
    finish_reason: FinishReason
    model: str
    usage: Usage
    tier: Tier = "standard"
    """The tier that the response reports, which may differ from the requested one."""


class LlmClient(Protocol):
    def create_completion(self, request: CompletionRequest, timeout_seconds: float) -> Completion:
        """Return the completion of `request` within `timeout_seconds` in total. Thread-safe.

        Raises `TransientError` for a transient failure, which the caller may retry, and
        `PermanentError` otherwise. No error message contains text from `request`.
        """


class RateLimitError(TransientError):
    """HTTP 429 from a rate limit. `retry_after` is in seconds, or 0 if the server sent none."""

    def __init__(self, message: Message, retry_after: float) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class InternalServerError(TransientError):
    """HTTP 500, which the text of the request may have caused."""


_BYTES_PER_TOKEN = 4.5


def estimate_token_count(text: str) -> int:
    # Bytes, because a character outside the Latin alphabet takes more of a token.
    return max(1, round(len(text.encode()) / _BYTES_PER_TOKEN))
