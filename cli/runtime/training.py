"""Learns from the corrections, after measuring what that would change."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from msgspec import structs

from cli.runtime.callbacks import ignore_call
from cli.runtime.corrections import Review, get_labels, resolve_prediction
from cli.runtime.evaluation import MAX_FOLD_COUNT, load_all_examples, split_into_folds
from cli.runtime.relabel import RelabelPlan, estimate_usage
from cli.runtime.replay import prepare_model
from job.classification.evaluation import Scores, compute_scores
from job.classification.examples import load_configured_examples
from job.classification.factory import create_classifier
from job.classification.llm.cost_estimator import CostEstimator
from job.classification.service import classify_within_budget
from job.classification.usage import UsageTracker
from shared.dataset.corrections import Correction, ReviewLabels, build_correction
from shared.dataset.query import Query
from shared.dataset.query_engine import Dataset
from shared.dataset.training_set import TrainingSet, save_training_set
from shared.domain.errors import UsageError
from shared.domain.labels import Example, Label, Prediction, Usage
from shared.llm.pricing import get_model_price
from shared.storage import paths
from shared.storage.feature_cache import FeatureCache
from shared.storage.ports import Platform
from shared.storage.prediction_cache import PredictionCache
from shared.storage.processing_config import build_processing_config, save_processing_config

MAX_SAMPLE_SIZE = 1000
"""The number of uncorrected reviews on which the number of changes is measured."""
MAX_SCORED_CORRECTIONS = 1000
PSEUDO_LABEL_COUNT = 200
"""Corrections are the model's errors only. Trained on those alone, it unlearns what it got right,
so uncorrected reviews are added with the model's own labels."""


class TrainingEffect(NamedTuple):
    scores_before: Scores
    scores_after: Scores
    """Each correction is predicted by a model that was not trained on it."""
    change_count: int
    """The uncorrected reviews whose labels would change. Extrapolated if `sample_size` is set."""
    uncorrected_count: int
    sample_size: int | None
    sample_changes: list[tuple[Review, ReviewLabels]]
    relabel_plan: RelabelPlan


class Trainer:
    """Nothing is stored until `activate_training_set`. Raises `UsageError` without corrections."""

    def __init__(self, platform: Platform) -> None:
        prepare_model(platform)
        self._platform = platform
        self._base_config = build_processing_config(platform.settings)
        self._base_examples = load_configured_examples(platform.settings)
        self._active_config = build_processing_config(platform.settings, platform.object_store)
        self._usage_tracker = UsageTracker(platform, None, threading.Event())
        with Dataset(platform.object_store) as dataset:
            self._corrected = _select_reviews(dataset, "model_sentiment IS NOT NULL")
            if not self._corrected:
                raise UsageError("There is no correction to learn from; see `veille correct`.")
            condition = "model_sentiment IS NULL"
            self._sample = _select_reviews(dataset, condition, MAX_SAMPLE_SIZE, seed="sample")
            ((self._uncorrected_count,),) = dataset.execute(
                Query(), f"SELECT count(text) FROM matches WHERE {condition}"
            )
            # An LLM takes a few examples into its prompt, and is not fitted to them.
            count = 0 if self._base_config.is_llm else PSEUDO_LABEL_COUNT
            pseudo_labelled = _select_reviews(dataset, condition, count, seed="pseudo-labels")
        if outdated_count := sum(
            review["fingerprint"] != self._active_config.fingerprint for review in pseudo_labelled
        ):
            raise UsageError(
                f"{outdated_count:,} of {len(pseudo_labelled):,} sampled reviews have labels from "
                "other themes or another model; run `veille relabel` first."
            )
        # Of two examples with the same text, the later one applies.
        self._reviews = [*pseudo_labelled, *self._corrected]
        self._training_set = TrainingSet(
            {review["key"]: self._build_entry(review) for review in self._reviews}
        )
        self._config = structs.replace(
            self._base_config, training_set=self._training_set.compute_id()
        )
        self._examples = [*self._base_examples, *map(self._build_example, self._reviews)]
        self._sample_labels: dict[str, Label] = {}
        self._scored_reviews = self._corrected[:MAX_SCORED_CORRECTIONS]

    @property
    def correction_count(self) -> int:
        return len(self._corrected)

    @property
    def is_up_to_date(self) -> bool:
        return self._config.training_set == self._active_config.training_set

    def estimate_measurement_usage(self) -> Usage:
        if not self._config.is_llm:
            return Usage()
        texts = [review["text"] for review in self._scored_reviews] * 2
        texts += [review["text"] for review in self._sample]
        estimator = CostEstimator(self._config, self._examples, self._platform.settings, "standard")
        return estimator.estimate_usage(texts)

    def measure_effect(
        self, on_progress: Callable[[int, int], None] = ignore_call
    ) -> TrainingEffect:
        """`on_progress` receives the classified and the total number of texts."""
        platform = self._platform
        scored_texts = list(dict.fromkeys(review["text"] for review in self._scored_reviews))
        sample_texts = list(dict.fromkeys(review["text"] for review in self._sample))
        cache = FeatureCache(platform.cache_backend)
        total_count, done_count = 2 * len(scored_texts) + len(sample_texts), 0

        def classify_texts(texts: list[str], examples: Sequence[Example]) -> dict[str, Label]:
            labels: dict[str, Label] = {}

            def add_predictions(predictions: dict[str, Prediction]) -> None:
                nonlocal done_count
                labels.update({k: v for k, v in predictions.items() if isinstance(v, Label)})
                on_progress(done_count := done_count + len(predictions), total_count)

            classify_within_budget(
                create_classifier(self._config, examples, platform.settings, feature_cache=cache),
                texts,
                self._usage_tracker,
                is_billable=get_model_price(self._config, platform.settings).is_billable,
                on_predictions=add_predictions,
            )
            return labels

        def cross_validate(examples: Sequence[Example]) -> Scores:
            labels: dict[str, Label] = {}
            for fold in split_into_folds(scored_texts, examples, min_fold_count=MAX_FOLD_COUNT):
                labels |= classify_texts(*fold)
            pairs = [
                (self._build_example(review), labels[review["text"]].apply_rating(review["rating"]))
                for review in self._scored_reviews
                if review["text"] in labels
            ]
            return compute_scores(pairs, self._config.themes)

        on_progress(0, total_count)
        scores_before = cross_validate(load_all_examples(platform, self._active_config))
        scores_after = cross_validate(self._examples)
        self._sample_labels = classify_texts(sample_texts, self._examples)
        changes = _list_changes(self._sample, self._sample_labels)
        plan = RelabelPlan(period=Query(), model=self._config.model)
        with Dataset(platform.object_store) as dataset:
            estimate_usage(platform, self._config, self._examples, dataset, plan)
        sample_size = len(self._sample)
        return TrainingEffect(
            scores_before,
            scores_after,
            change_count=round(len(changes) * self._uncorrected_count / max(1, sample_size)),
            uncorrected_count=self._uncorrected_count,
            sample_size=sample_size if sample_size < self._uncorrected_count else None,
            sample_changes=changes,
            relabel_plan=plan,
        )

    def activate_training_set(self) -> None:
        """Make every later classification with the current settings use the training set."""
        object_store = self._platform.object_store
        save_training_set(object_store, self._training_set)
        name = paths.get_active_training_path(self._base_config.fingerprint)
        object_store.write(name, self._training_set.compute_id().encode())
        # An erasure finds cached embeddings through the stored configs.
        save_processing_config(self._platform.settings, object_store)
        cache = PredictionCache(self._platform.cache_backend, self._config.fingerprint)
        cache.save_predictions(self._sample_labels, self._platform.clock.now())

    def _build_entry(self, review: Review) -> Correction:
        themes = review["themes"]
        current_themes = {name: themes[name] for name in self._base_config.themes if name in themes}
        return build_correction(review, ReviewLabels(review["sentiment"], current_themes))

    def _build_example(self, review: Review) -> Example:
        labels = self._training_set.labels_by_key[review["key"]].labels
        return Example(review["text"], dict(labels.themes), labels.sentiment)


def deactivate_training_set(platform: Platform) -> bool:
    """Return to the untrained model, and return whether it was trained."""
    name = paths.get_active_training_path(build_processing_config(platform.settings).fingerprint)
    if is_trained := platform.object_store.stat(name) is not None:
        platform.object_store.delete(name)
    return is_trained


def _select_reviews(
    dataset: Dataset, condition: str, limit: int = 2**62, seed: str = ""
) -> list[Review]:
    """Return up to `limit` reviews with a text, in a pseudorandom order that `seed` determines."""
    rows = dataset.execute(
        Query(),
        f"SELECT key FROM matches WHERE text IS NOT NULL AND {condition} "
        "ORDER BY md5(key || $seed) LIMIT $limit",
        {"seed": seed, "limit": limit},
    )
    keys = tuple(key for (key,) in rows)
    reviews = {review["key"]: review for review in dataset.iter_reviews(Query(keys=keys))}
    return [reviews[key] for key in keys if key in reviews]


def _list_changes(
    reviews: Sequence[Review], labels: Mapping[str, Label]
) -> list[tuple[Review, ReviewLabels]]:
    pairs = ((review, resolve_prediction(review, labels.get(review["text"]))) for review in reviews)
    return [(review, new) for review, new in pairs if new and new != get_labels(review)]
