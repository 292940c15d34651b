"""The figures that perf worked out itself, each under perf's name."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pmutop.base.text import clean
from pmutop.base.units import MS, SECOND
from pmutop.events.spelled import take_apart
from pmutop.metrics.builtin import nodes_by_perfs_name
from pmutop.metrics.tree import path_to
from pmutop.perfstat.rows import COMMENT, LABEL, PERCENT, SCOPE, VALUE, Block, Label
from pmutop.readings.printed import PrintedFigure
from pmutop.readings.setup import Note

_FIGURE = re.compile(r"\s*(-?\d{1,15}(?:[.,]\d+)?)(?![\d.,])(.*)", re.ASCII | re.DOTALL)
_RATE = re.compile(r"[KMG]?/sec")
_CPUS_UTILIZED = re.compile(r"(\d{1,6}[.,]\d{3,6})\W+(?:CPUs +)?CPUs[ _]utilized", re.ASCII)
_ENOUGH_CPUS = 0.1  # below it, the figure has fewer than three digits
_UNTOLD = "?"  # in place of a PMU
_MOST_FIGURES = 4096


class Naming(NamedTuple):
    name: str
    unit: str
    path: tuple[str, ...]


class Found(NamedTuple):
    naming: Naming
    pmu: str
    column: tuple[str, str]  # scope and cgroup
    value: float


def figures_in(block: Block, labels: Mapping[str, Label]) -> list[Found]:
    """A figure belongs to the PMU of its heading or its row. Without either, its share may tell."""
    texts = [
        (place, 0, row[SCOPE], row[COMMENT], "")
        for place, row in enumerate(block.rows)
        if row[COMMENT]
    ]
    headings = {}
    for number, (after, remark) in enumerate(block.remarks, 1):
        texts.append((after - 1, number, remark.scope, remark.text, remark.percent))
        headings[number] = remark.pmu
    found, pmu, place_of_pmu = [], "cpu", -1
    shares: list[str] = []
    for place, number, scope, text, percent in sorted(texts) if block.remarks else texts:
        label = labels[block.rows[max(place, 0)][LABEL]]
        if place != place_of_pmu and (name := take_apart(label.event)).is_core:
            pmu = name.pmu
        pmu, place_of_pmu = headings.get(number) or pmu, place
        is_loose = number and place >= 0 and block.rows[place][VALUE] == "<not counted>"
        match = _FIGURE.match(block.dialect.figure(text))
        if match and (naming := _naming(match[2], label.event)):
            value = float(match[1].replace(",", "."))
            own = _UNTOLD if is_loose and not any(headings.values()) else pmu
            found.append(Found(naming, own, (scope, label.cgroup), value))
            shares.append(percent)
    is_hybrid = (
        len(
            {
                take_apart(each.event).pmu
                for each in labels.values()
                if each.event.startswith("cpu_")
            }
        )
        > 1
    )
    return _told_apart(found, shares, block, labels) if is_hybrid else found


def _told_apart(
    found: list[Found], shares: list[str], block: Block, labels: Mapping[str, Label]
) -> list[Found]:
    """Some versions print the nodes of all kinds of core in one list, with no heading.

    A running share ends each group of them, and is that of the PMU's own events.
    """
    nodes = [place for place, each in enumerate(found) if each.naming.path]
    keys = [(found[place].naming, found[place].pmu, found[place].column) for place in nodes]
    if len(set(keys)) == len(keys) and all(found[place].pmu != _UNTOLD for place in nodes):
        return found
    pmus_of_share: dict[str, set[str]] = {}
    for row in block.rows:
        if (name := take_apart(labels[row[LABEL]].event)).is_core:
            pmus_of_share.setdefault(row[PERCENT], set()).add(name.pmu)
    pmus: set[str] = set()
    for place in reversed(nodes):
        pmus = pmus_of_share.get(shares[place], set()) if shares[place] else pmus
        found[place] = found[place]._replace(pmu=next(iter(pmus)) if len(pmus) == 1 else _UNTOLD)
    if any(found[place].pmu == _UNTOLD for place in nodes):
        text = (
            "perf does not say which kind of core its TopDown shares are of, so they form no tree."
        )
        block.notes.append(Note("unlabelled-topdown", text))
        for place in nodes:
            found[place] = found[place]._replace(
                naming=found[place].naming._replace(path=()), pmu=""
            )
    return found


@lru_cache(maxsize=8192)
def _naming(words: str, event: str) -> Naming | None:
    """perf writes `UNIT  NAME`, or in older versions a phrase, or for a rate only its unit."""
    words = words.strip().replace("(null)", "")
    unit, name = "", words
    if _RATE.fullmatch(words):
        unit, name = words, f"{event} rate"
    elif words.startswith("%"):
        unit, name = "%", words[1:].strip()
    if "  " in name or (" " in name and "_" in name.rpartition(" ")[2]):
        own_unit, _, name = name.rpartition("  " if "  " in name else " ")
        unit = f"{unit} {own_unit.strip()}".strip()
    if name.startswith("of all"):
        name = f"{event} {name}"
    if not any(map(str.isalpha, name)):
        return None
    node = nodes_by_perfs_name().get(name.lower().removeprefix("tma_").replace(" ", "_"))
    return Naming(clean(name)[:200], clean(unit), path_to(node) if node else ())


def as_arrays(
    found: Sequence[Found], columns: Mapping[tuple[str, str], int], pmus: Sequence[str]
) -> tuple[PrintedFigure, ...]:
    """A name that perf printed twice for one row is kept twice."""
    figures: dict[tuple[Naming, str, int], PrintedFigure] = {}
    for naming, pmu, column, value in found:
        pmu = pmu if pmu in pmus else pmus[0] if pmus else "cpu"
        place, copy = columns.get(column, 0), 0
        while (figure := figures.get((naming, pmu, copy))) and not math.isnan(
            figure.values.item(place)
        ):
            copy += 1
        if not figure and len(figures) < _MOST_FIGURES:
            name, path = naming.name + f" ({copy + 1})" * bool(copy), naming.path * (not copy)
            values = np.full(len(columns), np.nan)
            figure = figures[naming, pmu, copy] = PrintedFigure(
                name, naming.unit, pmu, values, path
            )
        if figure:
            figure.values[place] = value
    return tuple(figures.values())


def pmus_with_nodes(found: Sequence[Found]) -> Iterator[str]:
    return (each.pmu for each in found if each.naming.path and each.pmu != _UNTOLD)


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
        if not estimate and (match := _CPUS_UTILIZED.search(block.dialect.figure(row[COMMENT]))):
            cpus = float(match[1].replace(",", "."))
            in_ms = label.unit == "msec" or value % 1
            estimate = round(value * (MS if in_ms else 1) / cpus) if cpus >= _ENOUGH_CPUS else None
    return (estimate, True) if estimate and estimate < 10**9 * SECOND else (None, False)
