"""Health checks of the settings, the model, and the home directory or the deployment."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from cli.deployment.check_results import CheckResult, CheckWarning, run_check
from cli.runtime.source_checks import check_sources
from shared.domain.errors import PermanentError, TransientError, UsageError
from shared.settings.root import Settings, find_config, load_settings
from shared.storage.processing_config import build_processing_config


def run_checks(
    home: Path | None, config_path: Path | None, *, include_model: bool
) -> Iterator[CheckResult]:
    """Yield each result as its check finishes. `include_model` calls or downloads the model."""
    try:
        settings = load_settings(config_path, home)
    except UsageError as error:
        yield CheckResult("settings", "fault", str(error))
        return
    source = find_config(config_path, home) or "no veille.toml, so the defaults"
    yield CheckResult("settings", "ok", f"{source}: {len(settings.resolved_themes)} themes")
    examples_path = settings.model.examples
    if examples_path:
        yield (result := run_check("examples", _check_examples, settings, examples_path))
        if result.level == "fault":
            examples_path = None
    yield run_check("targets", _check_targets, settings)
    yield from check_sources(settings)
    # An invalid examples file must not fail the checks below.
    settings_without_examples = settings.model_copy(
        update={"model": settings.model.model_copy(update={"examples": None})}
    )
    if include_model:
        yield run_check("model", _check_model, settings_without_examples, examples_path)
    if include_model and settings.model.is_llm and settings.model.tier == "flex":
        yield run_check("tier", _check_flex_tier, settings_without_examples)
    if settings.model.is_llm:
        yield run_check("price", _check_price, settings_without_examples)
    if settings.platform == "google":
        from cli.deployment.health_checks import check_deployment

        yield from check_deployment(settings)
    else:
        yield run_check("home", _check_home, settings.home)


def _check_examples(settings: Settings, path: Path) -> str:
    from job.classification.examples import load_examples

    build_processing_config(settings)
    return f"{path}: {len(load_examples(path, settings.resolved_themes))} labelled reviews"


def _check_targets(settings: Settings) -> str:
    from functions.notifications.targets import list_targets

    recipients, operators = list_targets(settings)
    targets = recipients + operators
    if errors := [error for target in targets if (error := target.get_url_error())]:
        raise UsageError("; ".join(errors))
    if not targets and settings.platform == "google":
        raise CheckWarning("the report has no recipients; set notify.readers")
    return ", ".join(target.name for target in targets) or "none"


def _check_model(settings: Settings, examples_path: Path | None) -> str:
    config = build_processing_config(settings)
    if not config.is_llm:
        from job.classification.embedding.hub import fetch_model

        return f"{config.model} is in {fetch_model(settings.resolve_model_name(config.model))}"
    from job.classification.examples import load_examples
    from job.classification.llm.check import SAMPLE_REVIEWS, check_model

    examples = load_examples(examples_path, settings.resolved_themes) if examples_path else []
    check_model(config, settings, examples)
    return f"{config.model} labelled {len(SAMPLE_REVIEWS)} sample reviews"


def _check_flex_tier(settings: Settings) -> str:
    from job.classification.llm.check import request_flex_sample

    try:
        tier = request_flex_sample(build_processing_config(settings), settings)
    except TransientError as error:
        raise CheckWarning(
            f"flex is slow or has no capacity now: {error}; jobs fall back to the standard tier"
        ) from None
    if tier != "flex":
        raise CheckWarning(
            "the response to a flex request does not report that tier, so it is counted at the "
            "standard price; remove model.tier, or choose a model.name that has the flex tier"
        )
    return "a sample request was served on the flex tier"


def _check_price(settings: Settings) -> str:
    from shared.llm.pricing import get_model_price

    price = get_model_price(build_processing_config(settings), settings, settings.model.tier)
    rates = f"${price.input_tokens:.2f} in and ${price.output_tokens:.2f} out for a million tokens"
    if not price.is_known:
        raise CheckWarning(
            f"unknown, so costs and the daily cap assume {rates}; "
            "set model.price_in and model.price_out"
        )
    return f"{rates}, up to ${settings.model.daily_cap:.2f} a day"


def _check_home(home: Path) -> str:
    existing_directory = next(
        directory for directory in (home, *home.parents) if directory.exists()
    )
    try:
        with tempfile.TemporaryFile(dir=existing_directory, buffering=0) as file:
            file.write(b"veille")
    except OSError as error:
        raise PermanentError(
            f"{existing_directory}: {error.strerror}; make it a writable directory, or set --home"
        ) from None
    return str(home)
