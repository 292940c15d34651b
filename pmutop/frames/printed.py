"""The figures that perf printed, in a frame's scope."""

import numpy as np

from pmutop.base.arrays import Floats
from pmutop.frames.counts import Counts, ratio
from pmutop.frames.inputs import row_counting
from pmutop.metrics.definition import Metric
from pmutop.metrics.tree import NODES
from pmutop.readings.printed import PrintedFigure
from pmutop.readings.reading import Reading
from pmutop.readings.setup import FROM_PERF


def metric_of(figure: PrintedFigure) -> Metric:
    parent, node = ("", "", *figure.path)[-2:]
    known = NODES.get(node)
    label, meaning = (known.label, known.meaning) if known else ("", "")
    return Metric(
        figure.name, "", meaning, unit=figure.unit, node=node, parent=parent, label=label,
        is_fraction=bool(node and not figure.unit), origin=FROM_PERF,
    )  # fmt: skip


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
