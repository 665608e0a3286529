"""Selects the Gemini endpoint: a Vertex AI location, or the Gemini API with a key."""

import os

from shared.domain.errors import UsageError
from shared.i18n.messages import build_message
from shared.settings.root import Settings

_NON_EU_EUROPE_REGIONS = ("europe-west2", "europe-west6")  # London and Zurich


def is_in_eu(region: str) -> bool:
    return region.startswith("europe-") and region not in _NON_EU_EUROPE_REGIONS


def get_gemini_key(settings: Settings) -> str | None:
    """Return the API key. Environment keys are ignored if a project or a location is set."""
    if settings.model.api_key:
        return settings.model.api_key.get_secret_value()
    if settings.google.project or settings.model.location not in (None, "global"):
        return None
    return (
        os.environ.get("GEMINI_API_KEY") or os.environ.get("GOOGLE_API_KEY", "")
    ).strip() or None


def get_vertex_location(settings: Settings) -> str | None:
    """Return the Vertex AI location, or None for the Gemini API, which has no data residency."""
    model = settings.model
    default_location = "eu" if is_in_eu(settings.google.region) else "global"
    if not get_gemini_key(settings):
        location = model.location or default_location
        if model.tier == "flex" and location != "global":
            raise UsageError(build_message("gemini_flex_requires_global", location=location))
        return location
    is_deployed = settings.platform == "google" and not model.base_url
    if (location := model.location or (default_location if is_deployed else "global")) != "global":
        raise UsageError(build_message("gemini_location_requires_vertex", location=location))
    return None
