"""Token prices, from the table that genai-prices bundles. No lookup uses the network."""

import functools
import ipaddress
import re
from urllib.parse import urlsplit

from msgspec import Struct

from shared.domain.labels import Usage
from shared.llm.location import get_vertex_location
from shared.settings.model import Tier
from shared.settings.root import Settings
from shared.storage.processing_config import ProcessingConfig


class Price(Struct, frozen=True):
    """US dollars per million tokens."""

    input_tokens: float
    output_tokens: float
    is_known: bool = True

    @property
    def is_billable(self) -> bool:
        return bool(self.input_tokens or self.output_tokens)

    def scale(self, factor: float) -> Price:
        return Price(self.input_tokens * factor, self.output_tokens * factor, self.is_known)

    def calculate_usage(self, input_tokens: int, output_tokens: int, requests: int = 1) -> Usage:
        cost = (input_tokens * self.input_tokens + output_tokens * self.output_tokens) / 1e6
        return Usage(requests, input_tokens, output_tokens, cost, 0 if self.is_known else requests)


_FREE = Price(0, 0)
# At least the price of 95% of the table's models, so that the budget tends to stop work early.
_FALLBACK_PRICE = Price(5.00, 30.00, is_known=False)
_VERTEX_REGIONAL_FACTOR = 1.1
_FLEX_FACTOR = 0.5
# Other providers, such as Groq, have a flex tier at the standard price.
_DISCOUNTED_MODEL = re.compile(r"^(gemini|gpt-\d|o\d)", re.IGNORECASE)
# Small enough to select the first tier of a price that depends on the prompt length.
_SAMPLE_TOKEN_COUNT = 1000
# Models without public weights, and Ollama's cloud models: a local server can only proxy them.
_HOSTED_MODEL = re.compile(r"^(gemini|claude|grok|gpt-\d|o\d)|[:-]cloud$", re.IGNORECASE)


def get_model_family(model: str) -> str:
    """Return the name of `model` without its path or version."""
    return re.sub(r"-(\d{3}|preview.*)$", "", model.rpartition("/")[2])


def get_model_price(config: ProcessingConfig, settings: Settings, tier: Tier = "standard") -> Price:
    price = _get_standard_price(config, settings)
    is_discounted = tier == "flex" and _DISCOUNTED_MODEL.search(get_model_family(config.model))
    return price.scale(_FLEX_FACTOR) if is_discounted else price


def _get_standard_price(config: ProcessingConfig, settings: Settings) -> Price:
    """Return the configured price, zero for a local model, the list price, or the fallback."""
    model = settings.model
    if not config.is_llm:
        return _FREE
    if model.price_in is not None and model.price_out is not None:
        return Price(model.price_in, model.price_out)
    name = config.model.rpartition("/")[2]
    if config.provider == "gemini":
        price = _find_list_price(name, provider_id="google") or _FALLBACK_PRICE
        factor = 1 if get_vertex_location(settings) in (None, "global") else _VERTEX_REGIONAL_FACTOR
        return price.scale(factor)
    base_url, is_hosted = model.base_url or "", _HOSTED_MODEL.search(name)
    if _is_loopback_url(base_url) and not is_hosted:
        return _FREE
    return (
        _find_list_price(config.model, api_url=base_url)
        or (_find_list_price(name) if is_hosted else None)
        or _FALLBACK_PRICE
    )


def _is_loopback_url(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified


@functools.cache
def _find_list_price(
    model: str, provider_id: str | None = None, api_url: str | None = None
) -> Price | None:
    """Return the price of `model` in the table, or None if it has no price per token."""
    import genai_prices
    from genai_prices.data_snapshot import get_snapshot

    usage = genai_prices.Usage(input_tokens=_SAMPLE_TOKEN_COUNT, output_tokens=_SAMPLE_TOKEN_COUNT)
    try:
        sample = get_snapshot().calc(usage, model, provider_id, api_url, None)
    except LookupError:
        return None
    scale = 1_000_000 // _SAMPLE_TOKEN_COUNT
    price = Price(float(sample.input_price * scale), float(sample.output_price * scale))
    return price if price.is_billable else None
