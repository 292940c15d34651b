"""The readings of a run, as many of the latest as a budget of memory holds."""

from collections import deque

from pmutop.readings.reading import Reading

BUDGET_BYTES = 16 << 20
# A large machine may pass the budget to keep enough for its graphs, but never this.
CEILING_BYTES = 256 << 20
_ENOUGH_FOR_GRAPHS = 120


class Timeline:
    """Readings by their number. The frame of number n lies between readings n - 1 and n."""

    def __init__(self, baseline: Reading) -> None:
        self._readings = deque([baseline])
        self._bytes = baseline.nbytes

    @property
    def first(self) -> int:
        """The oldest frame that can still be derived."""
        return self._readings[0].number + 1

    @property
    def last(self) -> int:
        return self._readings[-1].number

    def __getitem__(self, number: int) -> Reading:
        return self._readings[number - self._readings[0].number]

    def append(self, reading: Reading) -> None:
        self._readings.append(reading)
        self._bytes += reading.nbytes
        while len(self._readings) > 2 and self._bytes > self._limit():
            self._bytes -= self._readings.popleft().nbytes

    def _limit(self) -> int:
        return BUDGET_BYTES if len(self._readings) > _ENOUGH_FOR_GRAPHS else CEILING_BYTES
