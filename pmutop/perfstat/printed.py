"""The figures that perf worked out itself, where the counts behind them are not in the file."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from pmutop.base.arrays import Floats
from pmutop.base.units import MS, SECOND
from pmutop.events.spelled import take_apart
from pmutop.metrics.tree import STORED_NODES
from pmutop.perfstat.blocks import Block
from pmutop.perfstat.rows import COMMENT, LABEL, SCOPE, VALUE, Label

_NODE = "|".join(STORED_NODES)
_SHARE = re.compile(
    rf"(?<![\d.])(-?\d{{1,3}}(?:[.,]\d+)?)[^\w%]*(%?) *(?:tma_)?({_NODE})\b", re.A | re.I
)
_GROUP_PMU = re.compile(r"\((cpu\w*)\)")
_CPUS_UTILIZED = re.compile(r"(\d{1,6}[.,]\d{3,6})\W+CPUs[ _]utilized", re.ASCII)
_ENOUGH_CPUS = 0.1  # below it, the figure has fewer than three digits


def printed_shares(
    block: Block, labels: Mapping[str, Label]
) -> Iterator[tuple[str, str, str, int, float]]:
    """The PMU, scope, cgroup, node and share of each TopDown figure."""
    texts = [(place, 0, row[SCOPE], row[COMMENT]) for place, row in enumerate(block.rows)]
    texts += [(count - 1, 1, remark.scope, remark.text) for count, remark in block.remarks]
    pmu = "cpu"
    for place, is_remark, scope, text in sorted(texts, key=lambda each: each[:2]):
        label = labels[block.rows[place][LABEL]]
        if not is_remark and (name := take_apart(label.event)).is_core:
            pmu = name.pmu
        if group := _GROUP_PMU.search(text):
            pmu = group[1]
        if match := _SHARE.search(text):
            share = round(float(match[1].replace(",", ".")) / (100 if match[2] else 1), 9)
            yield pmu, scope, label.cgroup, STORED_NODES.index(match[3].lower()), max(share, 0.0)


def share_arrays(
    block: Block,
    labels: Mapping[str, Label],
    columns: Mapping[tuple[str, str], int],
    pmus: Sequence[str],
) -> dict[str, Floats]:
    """As a reading holds them. `columns` go by scope and cgroup."""
    shares: dict[str, Floats] = {
        pmu: np.full((len(STORED_NODES), len(columns)), np.nan) for pmu in pmus
    }
    for pmu, scope, cgroup, node, share in printed_shares(block, labels):
        pmu = pmus[0] if len(pmus) == 1 else pmu
        if pmu in shares and (scope, cgroup) in columns:
            shares[pmu][node, columns[scope, cgroup]] = share
    return shares


def elapsed_ns(block: Block, labels: Mapping[str, Label]) -> tuple[int | None, bool]:
    """The length of a run without -I, and whether that is only an estimate."""
    if block.elapsed_ns:
        return block.elapsed_ns, False
    estimate = None
    for row in block.rows:
        label = labels[row[LABEL]]
        if (
            row[VALUE].startswith("<")
            or not 1e-3 <= (value := float(row[VALUE].replace(",", "."))) < 1e17
        ):
            continue
        if take_apart(label.event).alias == "duration_time" and value >= 1:
            return round(value), False
        if not estimate and (match := _CPUS_UTILIZED.search(row[COMMENT])):
            cpus = float(match[1].replace(",", "."))
            in_ms = label.unit == "msec" or value % 1
            estimate = round(value * (MS if in_ms else 1) / cpus) if cpus >= _ENOUGH_CPUS else None
    return (estimate, True) if estimate and estimate < 10**9 * SECOND else (None, False)
