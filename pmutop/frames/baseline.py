"""How the figures of a frame differ from those of an earlier one. They are matched by name."""

from pmutop.frames.counts import known
from pmutop.frames.frame import Frame
from pmutop.frames.metrics import MetricValues


def counter_change(baseline: Frame, frame: Frame, event: int) -> float | None:
    """The change of an event's rate on the whole machine, as a fraction."""
    if (label := frame.setup.labels[event]) not in baseline.setup.labels:
        return None
    then = baseline.counts.row(baseline.setup.labels.index(label), 0).value
    now = frame.counts.row(event, 0).value
    if now is None or not then:
        return None
    return (now / frame.interval_s) / (then / baseline.interval_s) - 1


def flow_change(baseline: Frame, frame: Frame, kind: str) -> float | None:
    then, now = baseline.flow_rates.get(kind, 0), frame.flow_rates.get(kind, 0)
    return known(now / then - 1) if then else None


def metric_change(baseline: Frame, figure: MetricValues) -> str:
    """In points for a share, and else as a percentage. Empty if either side has no value."""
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
    if abs(change) < 1:
        return f"{change:+z.1%}"
    return f"{change + 1:,.1f}x" if change > 0 else "-100%"
