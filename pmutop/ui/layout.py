"""Where each pane goes. A pane with nothing to show gives its room to the others."""

from collections.abc import Sequence

from textual.geometry import Region

COUNTERS, TOPDOWN, BANDWIDTH, SAMPLES, FIFTH = range(5)
MIN_WIDTH, MIN_HEIGHT = 60, 20

_TWO_COLUMNS = 110


def arrange_five(area: Region, empty: Sequence[bool], beside: int) -> dict[int, Region]:
    """The fifth on top. A small screen has room for only one other pane, the one last in focus."""
    lab, rest = area.split_horizontal(max(area.height * 9 // 20, min(area.height - 7, 15)))
    if rest.height < 16 or (rest.width < _TWO_COLUMNS and rest.height < 21):
        return {FIFTH: lab, beside: rest}
    return {FIFTH: lab} | arrange(rest, empty)


def arrange(area: Region, empty: Sequence[bool]) -> dict[int, Region]:
    if area.width >= _TWO_COLUMNS:
        left, right = area.split_vertical(round(area.width * 0.575))
        if empty[TOPDOWN] and empty[SAMPLES]:
            return _sentences_in_a_row(area, empty)
        if empty[BANDWIDTH] and not (empty[TOPDOWN] or empty[SAMPLES]):
            regions = _stack(area, {COUNTERS: 0.52, BANDWIDTH: 0, SAMPLES: 0.48}, empty)
            regions[COUNTERS], regions[TOPDOWN] = regions[COUNTERS].split_vertical(left.width)
            return regions
        return _stack(left, {COUNTERS: 0.7, BANDWIDTH: 0.3}, empty) | _stack(
            right, {TOPDOWN: 0.55, SAMPLES: 0.45}, empty
        )
    if empty[TOPDOWN] or empty[BANDWIDTH]:
        return _stack(area, {COUNTERS: 0.36, TOPDOWN: 0.4, BANDWIDTH: 0.25, SAMPLES: 0.28}, empty)
    regions = _stack(area, {COUNTERS: 0.39, TOPDOWN: 0.33, SAMPLES: 0.28}, empty)
    regions[TOPDOWN], regions[BANDWIDTH] = regions[TOPDOWN].split_vertical(area.width * 21 // 40)
    return regions


def _sentences_in_a_row(area: Region, empty: Sequence[bool]) -> dict[int, Region]:
    rest, row = area.split_horizontal(-4)
    idle = [pane for pane in (TOPDOWN, BANDWIDTH, SAMPLES) if empty[pane]]
    regions = _stack(
        rest, {COUNTERS: 1} if empty[BANDWIDTH] else {COUNTERS: 0.55, BANDWIDTH: 0.45}, empty
    )
    for place, pane in enumerate(idle):
        regions[pane], row = row.split_vertical(row.width // (len(idle) - place))
    return regions


def _stack(area: Region, weights: dict[int, float], empty: Sequence[bool]) -> dict[int, Region]:
    sentence = 1 if area.height < 24 else 3 if area.width >= _TWO_COLUMNS else 4
    free = area.height - sentence * sum(empty[pane] for pane in weights)
    weight = sum(share for pane, share in weights.items() if not empty[pane])
    regions, y = {}, area.y
    for pane, share in weights.items():
        height = sentence
        if not empty[pane]:
            height = round(free * share / weight)
            free, weight = free - height, weight - share
        regions[pane] = Region(area.x, y, area.width, height)
        y += height
    return regions
