"""Ratios of two counts."""

from msgspec import Struct

from pmutop.base.arrays import Floats
from pmutop.frames.counts import Counts, ratio
from pmutop.frames.inputs import find_inputs


class Metric(Struct, frozen=True):
    name: str
    label: str
    top: str
    bottom: str
    factor: float = 1.0
    is_share: bool = False

    def format(self, value: float) -> str:
        return f"{value:.1%}" if self.is_share else f"{value:.2f}"


METRICS = (
    Metric("ipc", "IPC", "instructions", "cycles"),
    Metric("branch_miss_ratio", "branch misses", "branch_misses", "branches", is_share=True),
    Metric("cache_miss_ratio", "cache misses", "llc_misses", "llc_references", is_share=True),
    Metric("cache_miss_ratio", "cache misses", "l2_demand_misses", "l2_requests", is_share=True),
    Metric("llc_mpki", "LLC misses/1k instructions", "llc_misses", "instructions", 1000),
    Metric("l1d_mpki", "L1D fills/1k instructions", "l1d_fills", "instructions", 1000),
    Metric(
        "l1d_miss_ratio", "L1D misses", "l1-dcache-load-misses", "l1-dcache-loads", is_share=True
    ),
    Metric("llc_load_miss_ratio", "LLC load misses", "llc-load-misses", "llc-loads", is_share=True),
    Metric("dtlb_miss_ratio", "dTLB misses", "dtlb-load-misses", "dtlb-loads", is_share=True),
)


class MetricValues(Struct, frozen=True, eq=False):
    metric: Metric
    pmu: str
    rows: tuple[int, int]
    values: Floats  # by scope


def metrics_of(counts: Counts) -> tuple[MetricValues, ...]:
    found = []
    for pmu in counts.setup.core_pmus:
        for metric in METRICS:
            if rows := find_inputs(counts.setup, pmu.name, (metric.top, metric.bottom)):
                top, bottom = rows[metric.top], rows[metric.bottom]
                values = metric.factor * ratio(counts.amount(top), counts.amount(bottom))
                found.append(MetricValues(metric, pmu.name, (top, bottom), values))
    return tuple(found)
