"""`[model]`: the model that labels the reviews, its request limits and its budget."""

import re
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from shared.settings.sections import Section

Provider = Literal["embedded", "gemini", "openai"]
Thinking = Literal["none", "minimal", "low", "medium", "high"]
Tier = Literal["standard", "flex"]

DEFAULT_MODEL_NAMES: dict[Provider, str] = {
    "embedded": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "gemini": "gemini-3.5-flash-lite",
    "openai": "",
}

# Part of the fingerprint. Increment a provider's version whenever a change to its prompt or its
# algorithm changes labels, so that cached predictions of the previous version are not reused.
CLASSIFIER_VERSIONS: dict[Provider, int] = {"embedded": 3, "gemini": 1, "openai": 1}

INCOMPLETE_OPENAI_SETTINGS = (
    "the openai provider needs model.name and model.base_url, such as http://localhost:11434/v1"
)

MAX_NAMING_SECONDS = 60


def is_llm_provider(provider: Provider) -> bool:
    """Return whether `provider` sends requests to an LLM, unlike the local embedding classifier."""
    return provider != "embedded"


def get_encoder_name(provider: Provider, model_name: str) -> str:
    """Return the local encoder that computes the embeddings for issues."""
    return DEFAULT_MODEL_NAMES["embedded"] if is_llm_provider(provider) else model_name


class ModelSettings(Section):
    provider: Provider = "embedded"
    name: str | None = None
    examples: Path | None = None
    location: str | None = Field(None, pattern=r"^[a-z][a-z0-9-]*$")
    base_url: str | None = Field(None, pattern=r"^https?://[^\s/]+\S*$")
    api_key: SecretStr | None = None
    thinking: Thinking | None = None
    tier: Tier = "standard"
    """The service tier that jobs request. It is not part of the fingerprint."""
    price_in: float | None = Field(None, ge=0)
    """US dollars per million input tokens."""
    price_out: float | None = Field(None, ge=0)
    """US dollars per million output tokens."""
    daily_cap: float = Field(20.0, ge=0)
    """The budget of one calendar day, in US dollars."""
    pack_reviews: int = Field(100, ge=1, le=999)
    """The maximum number of reviews in one request."""
    pack_tokens: int | None = Field(None, ge=1)
    """The maximum number of review tokens in one request."""
    max_requests: int | None = Field(None, ge=1, le=100)
    """The maximum number of concurrent requests of one task, regardless of the quota."""
    request_seconds: float = Field(300, gt=0)
    flex_request_seconds: float = Field(900, gt=0, le=1800)
    """The request timeout on the flex tier. Vertex AI allows at most 30 minutes."""
    patience_seconds: float = Field(300, gt=0)
    """The retry timeout while every response is a 429. A fifth of it applies to an outage."""
    summary_seconds: float = Field(120, gt=0)
    """The timeout of the summary, including retries."""

    @property
    def resolved_name(self) -> str:
        return self.name or DEFAULT_MODEL_NAMES[self.provider]

    @property
    def naming_seconds(self) -> float:
        """The timeout for issue titles, which share one function call with the summary."""
        return min(self.summary_seconds, MAX_NAMING_SECONDS)

    def get_request_seconds(self, tier: Tier) -> float:
        return self.flex_request_seconds if tier == "flex" else self.request_seconds

    @property
    def is_llm(self) -> bool:
        return is_llm_provider(self.provider)

    def apply_deployment_defaults(self) -> Self:
        """Return the settings for Google Cloud, where `provider` defaults to Gemini."""
        if "provider" in self.model_fields_set:
            return self
        return self.model_copy(update={"provider": "gemini"})

    @field_validator("api_key")
    @classmethod
    def _validate_api_key(cls, key: SecretStr | None) -> SecretStr | None:
        # An HTTP client would include a malformed header, with the key, in its error message.
        text = key.get_secret_value().strip() if key else ""
        if not re.fullmatch("[!-~]*", text):
            raise ValueError("contains whitespace or a non-ASCII character; copy the key again")
        return SecretStr(text) if text else None

    @model_validator(mode="after")
    def _validate_required_fields(self) -> Self:
        if self.provider == "openai" and not self.name:
            raise ValueError(INCOMPLETE_OPENAI_SETTINGS)
        if (self.price_in is None) != (self.price_out is None):
            raise ValueError("set model.price_in and model.price_out together")
        return self
