"""The figures that perf printed, in a frame's scope."""

from functools import lru_cache

import numpy as np

from pmutop.base.arrays import Floats
from pmutop.frames.counts import Counts, ratio
from pmutop.frames.inputs import row_counting
from pmutop.metrics.binding import Formula
from pmutop.metrics.definition import Metric
from pmutop.metrics.tree import NODES
from pmutop.readings.printed import PrintedFigure
from pmutop.readings.reading import Reading
from pmutop.readings.setup import FROM_PERF


@lru_cache(maxsize=4096)
def formula_of(name: str, unit: str, path: tuple[str, ...]) -> Formula:
    """One that computes nothing, and only names a printed figure."""
    parent, node = ("", "", *path)[-2:]
    known = NODES.get(node)
    metric = Metric(
        name,
        expression="",
        description=known.meaning if known else "",
        unit=unit,
        node=node,
        parent=parent,
        label=known.label if known else "",
        is_fraction=bool(node and not unit),
        origin=FROM_PERF,
    )
    return Formula(metric)


def values_of(figure: PrintedFigure, before: Reading, after: Reading, counts: Counts) -> Floats:
    """By scope. Shares of several CPUs are weighed by their cycles; other figures have no sum."""
    if len(figure.values) == 1:
        return figure.values
    given, add = ~np.isnan(figure.values), counts.scopes.add
    values = np.nan_to_num(figure.values)
    mean = np.full(len(counts.scopes.names), np.nan)
    if figure.path and (cycles := row_counting(counts.setup, figure.pmu, "cycles")) is not None:
        weights = after.counts[cycles] - before.counts[cycles]
        mean = ratio(add(values * weights), add(given * weights))
    return np.where(add(given) == 1, add(values), mean)


def spreads_of(before: Reading, after: Reading, counts: Counts) -> Floats | None:
    """[event, scope]. Columns are taken to vary independently of each other."""
    if not after.repetition:
        return None
    errors = after.repetition.spreads
    if errors.shape[1] == 1:
        return errors
    errors = np.where(after.counts == before.counts, 0, errors * (after.counts - before.counts))
    return ratio(np.sqrt(counts.scopes.add(errors**2)), counts.value)
