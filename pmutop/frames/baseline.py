"""How the figures of a frame differ from those of an earlier one. They are matched by name."""

from pmutop.frames.counts import known
from pmutop.frames.frame import Frame
from pmutop.frames.metrics import MetricValues


def counter_change(baseline: Frame, frame: Frame, event: int) -> float | None:
    """Of its rate on the whole machine, as a fraction."""
    if (label := frame.setup.labels[event]) not in baseline.setup.labels:
        return None
    then = baseline.counts.row(baseline.setup.labels.index(label), 0).value
    now = frame.counts.row(event, 0).value
    if now is None or not then:
        return None
    return (now / frame.interval_s) / (then / baseline.interval_s) - 1


def flow_change(baseline: Frame, frame: Frame, kind: str) -> float | None:
    then, now = (
        next((flow.total / each.interval_s for flow in each.flows if flow.kind == kind), 0)
        for each in (baseline, frame)
    )
    return known(now / then - 1) if then else None


def metric_change(baseline: Frame, figure: MetricValues) -> str:
    """A share's in points, any other's as a percentage; empty if either side has no value."""
    nodes = (
        each.nodes.get(figure.metric.node) for each in baseline.topdown if each.pmu == figure.pmu
    )
    old = next(nodes, None) or baseline.metrics_by_name.get((figure.pmu, figure.metric.name))
    if not old or (then := old.at(0)) is None or (now := figure.at(0)) is None:
        return ""
    if figure.metric.whole:
        return f"{100 * (figure.shares[0] - old.shares[0]):+z.1f} pt"
    return change_text(now / then - 1) if then else ""


def change_text(change: float | None) -> str:
    if change is None:
        return "–"
    return (
        f"{change:+z.1%}" if abs(change) < 1 else f"{change + 1:,.1f}x" if change > 0 else "-100%"
    )
