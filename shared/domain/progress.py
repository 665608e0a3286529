"""The estimate of how long work will take, from its recent rate."""

from collections import deque


class RateEstimator:
    """Measures the rate over the later half of the elapsed time.

    This forgets a slow start-up and a fast run of cached work, yet spans the minutes that can
    separate two responses.
    """

    def __init__(self, started_at: float, fraction: float = 0) -> None:
        self._started_at = started_at
        self._samples = deque([(started_at, fraction)])

    def update_rate(self, now: float, fraction: float) -> float:
        """Record that `fraction` of the work is complete, and return the fraction per second."""
        samples, midpoint = self._samples, (self._started_at + now) / 2
        while len(samples) > 1 and samples[1][0] <= midpoint:
            samples.popleft()
        since, initial_fraction = samples[0]
        samples.append((now, fraction))
        return max(0, fraction - initial_fraction) / (now - since) if now > since else 0
