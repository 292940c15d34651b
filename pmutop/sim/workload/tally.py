"""How many events have happened by a given time, and the inverse, in closed form."""

import numpy as np

from pmutop.base.arrays import Floats, Ints, ints, zeros
from pmutop.base.units import NEVER
from pmutop.sim.workload.slices import Slices

SILENT = 0  # the column of an event that never happens

_WORTH_A_PASS = 500  # ticks of all lanes, for each kind of step


class Tally:
    """Running totals at every slice's start, for each column (a kind of event) and track.

    They are one ever-rising array, so a single binary search inverts any mix of them.
    """

    def __init__(self, slices: Slices, track_of_lane: Ints) -> None:
        self._slices = slices
        self._track = track_of_lane
        self._tracks = int(track_of_lane.max()) + 1
        self._store = zeros(1)
        self._totals = self._store
        self._origin = zeros(0)
        self._per_lap = zeros(0)
        self.peak: Floats = np.zeros(0)  # by column: no lane ever has more events a nanosecond
        self.add(np.zeros((self._tracks, len(slices))))

    def add(self, per_ns: Floats) -> int:
        """A new column, from its rates [track, slice]."""
        gains = np.rint(per_ns * self._slices.lengths).astype(np.int64)
        self.peak = np.append(self.peak, (gains / self._slices.lengths).max() + 1e-12)
        used = len(self._totals)
        if used + gains.size > len(self._store):
            self._store = np.concatenate([self._totals, np.empty(used + gains.size, np.int64)])
        self._store[used : used + gains.size] = self._totals[-1] + gains.cumsum()
        self._totals = self._store[: used + gains.size]
        lap_edges = self._totals[:: len(self._slices)]
        self._origin, self._per_lap = lap_edges[:-1].copy(), np.diff(lap_edges)
        return len(self._origin) // self._tracks - 1

    def count(self, lanes: Ints, columns: Ints, times: Ints) -> Ints:
        """Events up to `times`. The arguments broadcast together."""
        row = columns * self._tracks + self._track[lanes]
        laps, index, fraction = self._slices.locate(times)
        total = self._within_lap(row * len(self._slices) + index, fraction)
        total += laps * self._per_lap[row] - self._origin[row]
        return total

    def time_of(self, lanes: Ints, columns: Ints, ordinals: Ints) -> Ints:
        """When event number `ordinals`, from 1, has happened, to a nanosecond; or NEVER."""
        slices = self._slices
        row = columns * self._tracks + self._track[lanes]
        per_lap = self._per_lap[row]
        laps, within = np.divmod(ordinals - 1, np.maximum(per_lap, 1))
        target = self._origin[row] + within
        cell = self._totals[1:-1].searchsorted(target, "right")
        before = self._totals[cell]
        fraction = (target + 1 - before) / np.maximum(self._totals[1:][cell] - before, 1)
        index = cell % len(slices)
        length = slices.lengths[index]
        # The nudge keeps rounding from naming a nanosecond at which `count` is still one short.
        offset = np.minimum((fraction * length + 0.001).astype(np.int64) + 1, length)
        reached = (per_lap > 0) & (laps < NEVER // slices.lap_ns - 1)
        return np.where(reached, laps * slices.lap_ns + slices.starts[index] + offset, NEVER)

    def gains(self, lanes: Ints, columns: Ints, steps: Ints, edges: Ints) -> Ints:
        """Events from each of `edges` [lane, n + 1] to the next, of columns[:, steps[lane, n]].

        Added up as [row of columns, step, lane]. `steps` and `edges` may be one row for all lanes.
        """
        if len(edges) == 1 and len(lanes) * edges.size > _WORTH_A_PASS * columns.shape[1]:
            return self._gains_in_lockstep(lanes, columns, steps[0], edges[0])
        laps, index, fraction = self._slices.locate(edges)
        row = columns.take(steps, 1) * self._tracks + self._track[lanes][:, None]
        first = row * len(self._slices)
        gains = self._within_lap(first + index[:, 1:], fraction[:, 1:])
        gains -= self._within_lap(first + index[:, :-1], fraction[:, :-1])
        if np.count_nonzero(crossed := laps[:, 1:] - laps[:, :-1]):
            gains += crossed * self._per_lap[row]
        cells, size = (
            (steps * len(lanes) + np.arange(len(lanes))[:, None]).ravel(),
            columns.shape[1] * len(lanes),
        )
        by_step = [np.bincount(cells, each.ravel(), size) for each in gains]
        return ints(by_step).reshape(*columns.shape, len(lanes))

    def _gains_in_lockstep(self, lanes: Ints, columns: Ints, steps: Ints, edges: Ints) -> Ints:
        """The same sums, ten times as fast: every edge lies in the same slice on all tracks."""
        tracks, track_of_lane = np.unique(self._track[lanes], return_inverse=True)
        laps, index, fraction = self._slices.locate(edges)
        slices, slice_of_edge = np.unique(laps * len(self._slices) + index, return_inverse=True)
        laps, index = np.divmod(slices[:, None], len(self._slices))
        gains = zeros(*columns.shape, len(tracks))
        for step in range(columns.shape[1]):
            ticks = (steps == step).nonzero()[0]
            ends = np.concatenate([ticks + 1, ticks])
            signs, places = np.repeat([1.0, -1.0], len(ticks)), slice_of_edge[ends]
            rows = (columns[:, step, None] * self._tracks + tracks)[:, None]  # [row, 1, track]
            cells = rows * len(self._slices) + index  # [row, slice, track]
            at_start = self._totals[cells]
            within = (self._totals[1:][cells] - at_start).astype(float).take(places, 1)
            within *= fraction[ends, None]
            at_start += laps * self._per_lap[rows]
            # Whole numbers add up exactly in floats, in whatever order BLAS takes them.
            gains[:, step] = signs @ np.trunc(within, out=within)
            gains[:, step] += ints(np.bincount(places, signs, len(slices))) @ at_start
        return gains.take(track_of_lane, 2)

    def _within_lap(self, cells: Ints, fractions: Floats) -> Ints:
        total = self._totals[cells]
        total += ((self._totals[1:][cells] - total) * fractions).astype(np.int64)
        return total
