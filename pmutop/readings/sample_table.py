"""Samples as columns. Those that are alike in all but their time share a row."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from pmutop.base.arrays import Bools, Floats, Ints, zeros

# What tells rows apart. LEVEL and BUCKET are -1, and LINE is 0, where a sample has none.
SAMPLER, THREAD, SYMBOL, CALLERS, LEVEL, BUCKET, LINE = range(7)
COUNT, PERIOD, WEIGHT = range(3)

# Version 1 of the recording tallied levels and latencies apart from symbols. Those rows have this
# for a symbol, and are no further samples.
NO_SYMBOL = -1


class SampleTable(Struct, frozen=True, eq=False):
    keys: Ints  # [SAMPLER to LINE, row]
    sums: Floats  # [COUNT to WEIGHT, row]

    def __len__(self) -> int:
        return len(self.keys[0])

    @property
    def nbytes(self) -> int:
        return self.keys.nbytes + self.sums.nbytes

    def where(self, wanted: Bools | Ints) -> "SampleTable":
        return SampleTable(self.keys[:, wanted], self.sums[:, wanted])

    def by(self, column: int, figure: int = COUNT, length: int = 0) -> Floats:
        """The sums for each value of a column. Rows that have none are left out."""
        has_one = self.keys[column] >= 0
        sums = np.bincount(self.keys[column, has_one], self.sums[figure, has_one], length)
        return np.asarray(sums, float)

    def grouped(self, *columns: int) -> "SampleTable":
        """One row for each combination of these columns. The others become 0."""
        keys = np.zeros_like(self.keys)
        keys[list(columns)] = self.keys[list(columns)]
        return merged([SampleTable(keys, self.sums)])


NO_ROWS = SampleTable(zeros(7, 0), np.zeros((3, 0)))


def merged(tables: Sequence[SampleTable]) -> SampleTable:
    """With each key once, in order. A row whose count comes to nothing is dropped."""
    keys = np.concatenate([NO_ROWS.keys, *(each.keys for each in tables)], axis=1)
    sums = np.concatenate([NO_ROWS.sums, *(each.sums for each in tables)], axis=1)
    if not keys.size:
        return NO_ROWS
    order = _order_of(keys)
    keys = keys.take(order, 1)
    is_first = np.ones(len(order), bool)
    is_first[1:] = (keys[:, 1:] != keys[:, :-1]).any(0)
    firsts = is_first.nonzero()[0]
    table = SampleTable(keys.take(firsts, 1), np.add.reduceat(sums.take(order, 1), firsts, axis=1))
    return table if table.sums[COUNT].min() > 0 else table.where(table.sums[COUNT] > 0)


def _order_of(keys: Ints) -> Ints:
    """Sorting one packed number is several times as fast as sorting by each column."""
    lowest = keys.min(1)
    spans = [
        high - low + 1 for low, high in zip(lowest.tolist(), keys.max(1).tolist(), strict=True)
    ]
    if math.prod(spans) >= (1 << 63):
        return np.lexsort(keys[::-1])
    weights = np.array([math.prod(spans[place + 1 :]) for place in range(len(spans))])
    order: Ints = (weights @ (keys - lowest[:, None])).argsort()
    return order
