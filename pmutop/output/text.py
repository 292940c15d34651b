"""Frames as plain text, in the manner of `perf stat`."""

from collections.abc import Iterator

from rich.cells import cell_len, set_cell_size

from pmutop.base.text import plural
from pmutop.frames.counts import CounterRow, known
from pmutop.frames.frame import Frame
from pmutop.frames.nodes import NODES

_WIDEST_NAME = 48


def text_block(frame: Frame) -> str:
    setup = frame.setup
    names = [name for name in (setup.scenario, setup.chip, setup.variant) if name]
    names += ["(an invented chip)"] * setup.invented
    names += [plural(setup.topology.cpus, "CPU") if setup.simulated else frame.story.rstrip(".")]
    names += [f"time {frame.time_s:.3f} s  interval {frame.interval_s:g} s"] * setup.timed
    lines = [f"{setup.title}  {'  '.join(names)}"]
    for section in (_counters, _metrics, _topdown, _bandwidth, _samples):
        lines += section(frame)
    lines += [f"  note: {note.text}" for note in frame.notes if note not in setup.warnings]
    return "".join(f"{line.rstrip()}\n" for line in lines) + "\n"


def _scope(frame: Frame, name: str) -> str:
    return f"  {set_cell_size(name, max(5, frame.counts.scopes.width, cell_len(name)))}"


def _number(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"


def _counters(frame: Frame) -> Iterator[str]:
    width = min(max(len(frame.setup.label_of(event)) for event in frame.setup.events), _WIDEST_NAME)
    judgement = f"{'ran':>7}" + f" {'error':>8} {'truth':>19}" * (frame.counts.truth is not None)
    yield f"{_scope(frame, 'scope')} {'value':>19} unit {'event':<{width}} {judgement}"
    for row in frame.counts.rows():
        value = f"<{row.status.replace('-', ' ')}>" if row.value is None else _number(row.value)
        name = frame.setup.label_of(row.event)
        start = f"{_scope(frame, row.scope)} {value:>19} {row.event.unit:<4} {name:<{width}}"
        yield f"{start} {_judgement(row)}"


def _judgement(row: CounterRow) -> str:
    ran = "" if row.running is None else f"{row.running:.2%}"
    if row.value is None:
        return f"{ran:>7}  {row.event.errno + ': ' if row.event.errno else ''}{row.reason}"
    error = "" if row.error is None else f"{row.error:+z.2%}"
    return f"{ran:>7} {error:>8} {'' if row.truth is None else _number(row.truth):>19}"


def _metrics(frame: Frame) -> Iterator[str]:
    for place, scope in enumerate(frame.counts.scopes.names):
        texts = [
            f"{frame.setup.tag(each.pmu)}{each.metric.label} {each.metric.format(value)}"
            for each in frame.metrics
            if (value := known(each.values[place])) is not None
        ]
        if texts:
            yield f"{_scope(frame, scope)} {', '.join(texts)}"


def _topdown(frame: Frame) -> Iterator[str]:
    for each in frame.topdown:
        for place, scope in enumerate(frame.counts.scopes.names):
            shares = each.at(place)
            texts = {
                name: f"{NODES[name].label.lower()} {share:.1%}"
                + "!" * each.method.flags(name, shares)
                for name, share in shares.items()
            }
            for name in (name for name in shares if not NODES[name].parent):
                children = ", ".join(
                    texts[child] for child in shares if NODES[child].parent == name
                )
                title = f"{frame.setup.tag(each.pmu)}TopDown"
                yield f"{_scope(frame, scope)} {title} {texts[name]:<23} {children}"


def _bandwidth(frame: Frame) -> Iterator[str]:
    for socket, name in enumerate(frame.bandwidth[0].sockets if frame.bandwidth else ()):
        rates = (f"{each.kind} {each.rate(frame.known_interval_s, socket)}" for each in frame.flows)
        yield f"{_scope(frame, name)} {', '.join(rates)}"


def _samples(frame: Frame) -> Iterator[str]:
    for each in frame.samples:
        expected = "" if each.expected is None else f" of {each.expected:,.0f} expected"
        yield (
            f"{_scope(frame, 'all')} {each.sampler.method} {frame.setup.label_of(each.event)}:"
            f" {plural(each.count, 'sample')}{expected}, {each.lost:,} lost"
        )
        if hot := ", ".join(f"{name} {count / each.count:.0%}" for name, count in each.top[:5]):
            yield f"{_scope(frame, '')} {hot}"
