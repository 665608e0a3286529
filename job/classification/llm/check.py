"""The model checks of `veille doctor`."""

from collections.abc import Sequence

from job.classification.llm.batch_queue import FAILURES_BY_FINISH_REASON
from job.classification.llm.prompt import Prompt
from shared.domain.errors import PermanentError, TransientError
from shared.domain.labels import Example
from shared.llm.providers import create_llm_client
from shared.settings.model import Tier
from shared.settings.root import Settings
from shared.storage.processing_config import ProcessingConfig

SAMPLE_REVIEWS = (
    "The parcel came a week late and the box was crushed.",
    "Très bon rapport qualité-prix, je recommande.",
    "Nice design, but the app crashes when I pay.",
)
MAX_FLEX_CHECK_SECONDS = 60


def check_model(
    config: ProcessingConfig, settings: Settings, examples: Sequence[Example] = ()
) -> None:
    """Label `SAMPLE_REVIEWS` in one request, with the prompt and schema that a job sends.

    Raises a `VeilleError` that names the fix if the request fails or a review gets no label.
    """
    prompt = Prompt(config.themes, examples)
    client = create_llm_client(config, settings)
    try:
        completion = client.create_completion(
            prompt.build_request(SAMPLE_REVIEWS), settings.model.request_seconds
        )
    except TransientError as error:
        raise TransientError(f"{error}; check the server and its quota, then try again") from None
    label_count = len(prompt.parse_response(completion, SAMPLE_REVIEWS))
    if label_count < len(SAMPLE_REVIEWS):
        hint = (
            "increase the server's context length, or shorten the themes and model.examples"
            if completion.finish_reason == "too_long"
            else "choose another model.name, or set model.thinking if this is a reasoning model"
        )
        raise PermanentError(
            f"{config.model} labelled {label_count} of {len(SAMPLE_REVIEWS)} sample reviews "
            f"({FAILURES_BY_FINISH_REASON[completion.finish_reason].reason}); {hint}"
        )


def request_flex_sample(config: ProcessingConfig, settings: Settings) -> Tier:
    """Send `SAMPLE_REVIEWS` on the flex tier, and return the tier that the response reports."""
    request = Prompt(config.themes, ()).build_request(SAMPLE_REVIEWS, "flex")
    timeout_seconds = min(MAX_FLEX_CHECK_SECONDS, settings.model.flex_request_seconds)
    return create_llm_client(config, settings).create_completion(request, timeout_seconds).tier
