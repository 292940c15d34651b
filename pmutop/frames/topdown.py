"""TopDown shares from counts, beside the true ones."""

import math
from collections.abc import Mapping

import numpy as np
from msgspec import Struct

from pmutop.base.arrays import Bools, Floats
from pmutop.frames.counts import Counts, ratio
from pmutop.frames.formulas import METHODS, PRINTED, Method, Shares
from pmutop.frames.inputs import Rows, find_inputs, own_cycles
from pmutop.frames.nodes import NODES
from pmutop.readings.reading import TOPDOWN_NODES, Reading
from pmutop.readings.setup import CorePmuInfo


class TopDown(Struct, frozen=True, eq=False):
    """Arrays go by scope."""

    pmu: str
    method: Method
    slots: Floats
    shares: Shares
    truth: Shares | None
    inputs: Mapping[str, Rows]  # by node
    present: Bools

    def at(self, scope: int) -> dict[str, float]:
        """The shares that have a value, in the order of the tree."""
        return _at(self.shares, scope)

    def truth_at(self, scope: int) -> dict[str, float] | None:
        return None if self.truth is None else _at(self.truth, scope)


def _at(shares: Shares, scope: int) -> dict[str, float]:
    values = ((name, shares[name].item(scope)) for name in NODES if name in shares)
    return {name: value for name, value in values if not math.isnan(value)}


def topdown_of(before: Reading, after: Reading, counts: Counts) -> tuple[TopDown, ...]:
    found = []
    for pmu in counts.setup.core_pmus:
        method = METHODS.get(pmu.topdown)
        rows = method and find_inputs(counts.setup, pmu.name, method.inputs, method.corrections)
        if method and rows:
            key = pmu.name, counts.setup.events[rows[method.inputs[0]]].rings
            true_slots = None
            if before.truth and after.truth:
                true_slots = counts.scopes.add(after.truth.slots[key] - before.truth.slots[key])
            found.append(_topdown(counts, pmu, method, rows, true_slots))
        elif after.printed_shares and pmu.name in after.printed_shares:
            found.append(_printed(before, after, counts, pmu.name))
    return tuple(found)


def _printed(before: Reading, after: Reading, counts: Counts, pmu: str) -> TopDown:
    """perf's own shares. Those of several CPUs are weighed by their cycles, or have no mean."""
    assert after.printed_shares
    printed, add = after.printed_shares[pmu], counts.scopes.add
    given = ~np.isnan(printed)
    weights = np.zeros(printed.shape[1])
    if rows := find_inputs(counts.setup, pmu, ("cycles",)):
        weights += after.counts[rows["cycles"]] - before.counts[rows["cycles"]]
    mean = ratio(add(np.nan_to_num(printed) * weights), add(given * weights))
    mean = np.where(add(given) == 1, add(np.nan_to_num(printed)), mean)
    names = TOPDOWN_NODES[:4] + tuple(np.array(TOPDOWN_NODES[4:])[given[4:].any(1)].tolist())
    shares = {name: mean[TOPDOWN_NODES.index(name)] for name in names}
    inputs: dict[str, Rows] = {name: {} for name in names}
    return TopDown(pmu, PRINTED, mean[0] * np.nan, shares, None, inputs, add(given).sum(0) > 0)


def _values(counts: Counts, rows: Rows, cycles: int | None) -> dict[str, Floats]:
    """A count whose group has cycles of its own is set against those, as perf's formulas do."""
    values = {signal: counts.amount(row) for signal, row in rows.items()}
    for signal, row in rows.items():
        own = own_cycles(counts.setup, row)
        if own is not None and cycles is not None and cycles not in (own, row):
            values[signal] = values[signal] * ratio(counts.amount(cycles), counts.amount(own))
    return values


def _topdown(
    counts: Counts, pmu: CorePmuInfo, method: Method, rows: Rows, true_slots: Floats | None
) -> TopDown:
    values = _values(counts, rows, rows.get("cycles"))
    values["S"] = method.slots(values, pmu.width)
    shares = method.level1(values, pmu.width)
    corrected = any(signal in rows for signal in method.corrections)
    if corrected:
        shares = method.correct(values, shares, pmu.width)
    inputs = dict.fromkeys(shares, rows)
    rings = counts.setup.events[rows[method.inputs[0]]].rings
    for split in method.splits:
        if own := find_inputs(counts.setup, pmu.name, split.inputs, rings=rings):
            parent = NODES[split.child].parent or ""
            sibling = next(
                n.name for n in NODES.values() if n.parent == parent and n.name != split.child
            )
            own_values = values | _values(counts, own, rows.get("cycles"))
            child = np.minimum(
                np.maximum(split.compute(own_values, shares, pmu.width), 0), shares[parent]
            )
            shares |= {split.child: child, sibling: shares[parent] - child}
            inputs |= {split.child: own, sibling: own}

    truth = None
    if true_slots is not None and counts.truth is not None:
        total = true_slots[:5].sum(0)
        true_shares = dict(zip(TOPDOWN_NODES, ratio(true_slots, total), strict=True))
        truth = {name: true_shares[name] for name in shares}
        if corrected:
            true_values = {signal: counts.truth[row] for signal, row in rows.items()}
            truth = _by_same_convention(
                truth, method.correct(true_values | {"S": total}, truth, pmu.width)
            )
    return TopDown(
        pmu.name, method, values["S"], shares, truth, inputs, counts.present[rows[method.inputs[0]]]
    )


def _by_same_convention(plain: Shares, moved: Shares) -> Shares:
    """The corrections redraw the categories, so truth follows them; children keep their part."""
    for name in plain:
        if parent := NODES[name].parent:
            moved[name] = np.nan_to_num(ratio(plain[name], plain[parent])) * moved[parent]
    return moved
