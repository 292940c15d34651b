"""What Enter says about a metric or a TopDown node."""

from collections.abc import Iterator

from rich.text import Text

from pmutop.frames.bottleneck import next_step
from pmutop.frames.doubts import likely_cause
from pmutop.frames.frame import Frame
from pmutop.frames.metrics import MetricValues
from pmutop.frames.topdown import TopDown
from pmutop.metrics.definition import BUILT_IN
from pmutop.metrics.tree import LEVEL1, LEVEL2, NODES
from pmutop.ui.prose import Prose

_NOT_SLOTS = (
    "Below level 2, most nodes are shares of cycles or of uops, so children need not add up to"
    " their parent."
)
_MIXED = "~ Its inputs are in several groups that took turns, so they need not agree."


def explain_metric(
    frame: Frame, figure: MetricValues, scope: int, tree: TopDown | None = None
) -> tuple[str, Text]:
    metric, formula = figure.metric, figure.formula
    is_deep = bool(metric.node) and metric.node not in LEVEL1 + LEVEL2
    prose = Prose().section("Meaning", metric.description, _NOT_SLOTS * is_deep)
    if figure.is_printed:
        prose.section("Formula", "perf worked it out, from counts that are not all in the file.")
    else:
        prose.section(
            "Formula" + f" (from the {metric.origin})" * (metric.origin != BUILT_IN),
            *(
                f"{each.node or each.name} = {_plain(each.expression)}"
                for each in (metric, *formula.helpers)
            ),
        )
    counted = (frame.counts.row(row, scope) for row in figure.rows)
    prose.section(
        "Inputs",
        *(
            f"{'no value' if row.value is None else f'{row.value:,.0f}':>19}  {row.event.name}"
            + (f", ran {row.running:.0%}" if row.running and row.running < 1 else "")
            for row in counted
        ),
        _MIXED * figure.mixes_groups(scope),
    )
    prose.section(
        f"This interval ({frame.counts.scopes.names[scope]})",
        *_interval(frame, figure, scope, tree),
    )
    borrowed = tree and tree.bound.method.borrows_thresholds
    prose.section(
        "Threshold",
        metric.threshold and f"Flagged when {metric.threshold}",
        "This vendor publishes none; it is Intel's." if borrowed and metric.threshold else None,
    )
    if tree:
        group, sample = next_step(tree, metric.node)
        how = f"-M {group} counts its children" + ", as does D" * (frame.setup.source != "replay")
        prose.section(
            "Next",
            NODES[metric.node].look_at if metric.node in NODES else None,
            f"{how}." if group else f"perf record -e {sample} shows where." if sample else None,
        )
    name = f" ({metric.name})" * (metric.title != metric.name)
    return frame.setup.tag(figure.pmu) + metric.title + name, prose.text


def _plain(expression: str) -> str:
    return " ".join(expression.replace("\\", "").split())


def _interval(
    frame: Frame, figure: MetricValues, scope: int, tree: TopDown | None
) -> Iterator[str]:
    metric, value = figure.metric, figure.at(scope)
    if value is None:
        yield f"{figure.status(scope)}: {figure.reason(scope)}."
        return
    marks = {"!": " (flagged)", "?": " (over its own limit, but a node above it is not counted)"}
    yield f"value  {metric.format(value)}{marks.get(figure.mark(scope), '')}"
    truth = figure.truth_at(scope)
    if tree and tree.truth and metric.node in tree.truth:
        truth = tree.truth[metric.node].item(scope) * (metric.whole or 1)
    if truth is not None:
        yield f"truth  {metric.format(truth)} (simulated)"
    if figure.impossible[scope]:
        yield f"That is impossible. {likely_cause(frame.setup, figure, tree, scope)}"
