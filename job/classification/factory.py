"""Creates the classifier of the configured provider."""

from collections.abc import Callable, Sequence

from shared.domain.labels import Classifier, Example
from shared.settings.root import Settings
from shared.storage.feature_cache import FeatureCache
from shared.storage.processing_config import ProcessingConfig

type ClassifierFactory = Callable[
    [ProcessingConfig, Sequence[Example], Settings, Callable[[], int], float, FeatureCache],
    Classifier,
]


def create_classifier(
    config: ProcessingConfig,
    examples: Sequence[Example],
    settings: Settings,
    get_finished_task_count: Callable[[], int] = lambda: 0,
    flex_seconds: float = 0,
    feature_cache: FeatureCache | None = None,
) -> Classifier:
    """`config` selects the model and the themes; `settings` has the connection parameters.

    `flex_seconds` is how long an LLM may use the flex tier. The embedded model stores the features
    of each text in `feature_cache`, so pass it only for texts that an erasure can find.
    """
    if not config.is_llm:
        from job.classification.embedding.classifier import EmbeddingClassifier

        model_path = settings.resolve_model_name(config.model)
        return EmbeddingClassifier(config, examples, model_path, feature_cache)
    from job.classification.llm.classifier import create_llm_classifier

    return create_llm_classifier(config, examples, settings, get_finished_task_count, flex_seconds)
