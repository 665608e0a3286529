"""Client-side rate limiting for a quota that is unknown and shared between tasks.

A provider returns 429 when a quota is exceeded, and Vertex also does so at random, at any request
rate. To distinguish the two, a throttled request does not count against the rate and is retried
at once. Random 429s then keep their usual frequency, while those of an exceeded quota cluster.
Only a cluster decreases the rate. As in TCP CUBIC, the rate doubles with each round trip until
the first decrease; after it, it returns to the estimated limit and probes in increasing steps.

Times are seconds on the caller's monotonic clock, and rates are requests per second.
"""

import math
import random
from collections import deque

_INITIAL_RATE = 1.0
_DECREASE_FACTOR = 0.92
_MIN_LIMIT_FRACTION = 0.15
"""The lowest fraction of the current rate to which one overload can set the estimated limit."""
_MIN_PEAK_FRACTION = 0.1
"""The lowest fraction of the peak throughput to which repeated overloads can set it."""
_RECOVERY_SUCCESS_COUNT = 50
"""The number of successes after a decrease at which the rate is back at the estimated limit."""
_GROWTH_EXPONENT = 3
_MAX_GROWTH_FACTOR = 1.05
_WINDOW_SECONDS = 60.0

_INITIAL_BACKOFF_SECONDS = 0.5
_MAX_BACKOFF_SECONDS = 10.0
_MAX_RETRY_AFTER_SECONDS = 60.0
_BACKOFF_INTERVALS = 2
"""The first backoff after an overload, in intervals between requests."""

_OVERLOAD_THRESHOLD = 6.5
"""Reached by 2 consecutive 429s at the minimum baseline ratio, and by 7 at the maximum."""
_OVERLOAD_RATIO = 0.55
"""The fraction of requests that is assumed to be throttled during an overload."""
_SCORE_DECAY = 1.0
_MIN_BASELINE_RATIO = 0.01
_MAX_BASELINE_RATIO = 0.25
_MAX_RATIO_AFTER_OVERLOAD = 0.2
"""The 429s before an overload inflate the baseline, which would delay the next detection."""
_PRIOR_REQUEST_COUNT = 4.0
_PRIOR_THROTTLE_COUNT = 0.5
_BASELINE_RETENTION = 0.995


class _OverloadDetector:
    """A CUSUM test for more 429s than the baseline ratio, which is measured between overloads."""

    def __init__(self) -> None:
        self._score = 0.0
        self._cluster_size = 0
        """The number of 429s since the score was last zero."""
        self._request_count = _PRIOR_REQUEST_COUNT
        self._throttle_count = _PRIOR_THROTTLE_COUNT

    def record_request(self) -> None:
        self._score = max(0, self._score - _SCORE_DECAY)
        if self._score == 0:
            self._request_count = self._request_count * _BASELINE_RETENTION + self._cluster_size + 1
            self._throttle_count = self._throttle_count * _BASELINE_RETENTION + self._cluster_size
            self._cluster_size = 0

    def detect_overload(self) -> bool:
        """Record a 429, and return whether the current cluster is too improbable to be random."""
        ratio = self._throttle_count / self._request_count
        ratio = min(max(ratio, _MIN_BASELINE_RATIO), _MAX_BASELINE_RATIO)
        self._score += _SCORE_DECAY + math.log(_OVERLOAD_RATIO / ratio)
        self._cluster_size += 1
        if self._score < _OVERLOAD_THRESHOLD:
            return False
        self._score, self._cluster_size = 0, 0
        self._throttle_count = min(ratio, _MAX_RATIO_AFTER_OVERLOAD) * self._request_count
        return True


class AdaptiveRateLimiter:
    """Computes `next_request_at`, the earliest time at which to send the next request.

    `failing_since` is the start of the current series of backoffs, or None after a success.
    Responses to requests sent before the latest backoff are ignored: they share its cause.
    """

    def __init__(self) -> None:
        self.next_request_at = 0.0
        self.failing_since: float | None = None
        self._rate = _INITIAL_RATE
        self._estimated_limit: float | None = None
        self._peak_throughput = 0.0
        self._success_count = 0
        self._detector = _OverloadDetector()
        self._accepted_times: deque[float] = deque()
        """Send times within `_WINDOW_SECONDS`, except those of throttled requests."""
        self._first_request_at = math.inf
        self._decreased_at = self._backoff_started_at = -math.inf
        self._backoff_seconds = 0.0
        self._finished_task_count: int | None = None

    def record_request(self, now: float) -> None:
        self._detector.record_request()
        self._first_request_at = min(self._first_request_at, now)
        self._accepted_times.append(now)
        while self._accepted_times[0] < now - _WINDOW_SECONDS:
            self._accepted_times.popleft()
        # A request that is late by less than one interval, such as a retry, delays no other.
        self.next_request_at = max(self.next_request_at + 1 / self._rate, now)

    def record_success(self, sent_at: float, now: float) -> None:
        if sent_at < self._backoff_started_at:
            return
        self.failing_since, self._backoff_seconds = None, 0.0
        if self._estimated_limit is None:
            self._rate += 1 / max(now - sent_at, 1e-3)
        else:
            self._success_count += 1
            progress = (self._success_count / _RECOVERY_SUCCESS_COUNT) ** _GROWTH_EXPONENT
            fraction = _DECREASE_FACTOR + (1 - _DECREASE_FACTOR) * progress
            self._rate = min(self._estimated_limit * fraction, self._rate * _MAX_GROWTH_FACTOR)
        self.next_request_at = min(self.next_request_at, now + 1 / self._rate)

    def record_throttle(self, sent_at: float, now: float, retry_after: float = 0) -> None:
        """Record a 429. A `retry_after` from the provider always counts as an overload."""
        if sent_at in self._accepted_times:
            self._accepted_times.remove(sent_at)
        if sent_at < self._backoff_started_at:
            return
        last_accepted_at = self._accepted_times[-1] if self._accepted_times else -math.inf
        # Until a request is accepted after a backoff, a 429 only extends that backoff.
        if self.failing_since is None or last_accepted_at >= self._backoff_started_at:
            if not (self._detector.detect_overload() or retry_after):
                self.next_request_at -= 1 / self._rate
                return
            self._decrease_rate(now)
            self._backoff_seconds = _BACKOFF_INTERVALS / self._rate / 2
        self.record_failure(sent_at, now, retry_after)

    def record_failure(self, sent_at: float, now: float, retry_after: float = 0) -> None:
        """Back off exponentially, with jitter, and for at least `retry_after` seconds."""
        if sent_at < self._backoff_started_at:
            return
        self._backoff_started_at = now
        if self.failing_since is None:
            self.failing_since = now
        self._backoff_seconds = min(
            max(2 * self._backoff_seconds, _INITIAL_BACKOFF_SECONDS), _MAX_BACKOFF_SECONDS
        )
        self.next_request_at = now + max(
            self._backoff_seconds * random.uniform(0.75, 1.25),
            min(retry_after, _MAX_RETRY_AFTER_SECONDS),
        )

    def update_finished_task_count(self, task_count: int, now: float) -> None:
        """Resume doubling the rate if `task_count` has increased: a share of the quota is free."""
        if self._finished_task_count is not None and task_count > self._finished_task_count:
            self._estimated_limit, self._decreased_at = None, now
        self._finished_task_count = task_count

    def _decrease_rate(self, now: float) -> None:
        # The throughput since the last decrease measures a token bucket. A sliding window
        # rejects requests for long periods, so only the throughput over all of it measures it.
        window_start = now - _WINDOW_SECONDS
        window_throughput = self._measure_throughput(window_start, now)
        recent_throughput = self._measure_throughput(max(self._decreased_at, window_start), now)
        self._peak_throughput = max(self._peak_throughput, window_throughput)
        limit = max(recent_throughput, window_throughput, self._rate * _MIN_LIMIT_FRACTION)
        limit = min(limit, self._rate)
        self._estimated_limit = max(limit, self._peak_throughput * _MIN_PEAK_FRACTION)
        self._rate = self._estimated_limit * _DECREASE_FACTOR
        self._decreased_at, self._success_count = now, 0

    def _measure_throughput(self, since: float, now: float) -> float:
        duration = now - max(since, self._first_request_at)
        return sum(sent_at >= since for sent_at in self._accepted_times) / max(duration, 1e-3)
