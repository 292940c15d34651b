"""Each vendor's way from counts to TopDown shares.

A method is level 1, then one split for each level-1 node that the counted events allow.
"""

from collections.abc import Callable, Mapping

import numpy as np
from msgspec import Struct, field

from pmutop.base.arrays import Floats
from pmutop.frames.counts import ratio
from pmutop.frames.nodes import NODES

Values = Mapping[str, Floats]  # counts by signal; `S` is the slots
Shares = dict[str, Floats]

_LEVEL1 = ("retiring", "bad_speculation", "frontend_bound", "backend_bound")
_CLEARS = "branch_misses+machine_clears"
_DISPATCHED = "slots.retiring+slots.bad_speculation"


class Split(Struct, frozen=True):
    """One child of a level-1 node. Its sibling is the rest."""

    child: str
    inputs: tuple[str, ...]
    text: str
    compute: Callable[[Values, Shares, int], Floats]


class Method(Struct, frozen=True):
    events: str  # what to ask for, in words
    inputs: tuple[str, ...]
    text: str
    slots: Callable[[Values, int], Floats]
    level1: Callable[[Values, int], Shares]
    splits: tuple[Split, ...]
    # Counts that, if they are there, move slots between categories by the vendor's convention.
    corrections: tuple[str, ...] = ()
    correct: Callable[[Values, Shares, int], Shares] = lambda values, shares, width: shares
    thresholds: Mapping[str, float] = field(default_factory=dict)  # where they differ
    borrowed_thresholds: bool = False

    def threshold(self, name: str) -> float | None:
        return self.thresholds.get(name, NODES[name].threshold)

    def flags(self, name: str, shares: Mapping[str, float]) -> bool:
        """Whether a node deserves a look."""
        node, limit = NODES[name], self.threshold(name)
        if (
            name == "retiring"
            and "heavy_operations" in shares
            and self.flags("heavy_operations", shares)
        ):
            return True
        over = limit is not None and shares.get(name, 0) > limit  # perf may print a child alone
        return over and not (
            node.needs_parent and node.parent and not self.flags(node.parent, shares)
        )


def _part(top: Floats, bottom: Floats) -> Floats:
    """A share of something that may not have happened at all."""
    return np.where(bottom == 0, 0, ratio(top, bottom))


def _metric_slots(values: Values, width: int) -> Floats:
    total: Floats = np.sum([values[f"slots.{node}"] for node in _LEVEL1], axis=0)
    return total


def _metric_fractions(values: Values, width: int) -> Shares:
    return {node: ratio(values[f"slots.{node}"], values["S"]) for node in _LEVEL1}


def _dropped(values: Values) -> Floats | float:
    return ratio(values["uops_dropped"], values["S"]) if "uops_dropped" in values else 0.0


def _intel_corrections(values: Values, shares: Shares, width: int) -> Shares:
    frontend = np.maximum(shares["frontend_bound"] - _dropped(values), 0)
    backend = shares["backend_bound"]
    if _CLEARS in values:
        backend = backend + width * ratio(values[_CLEARS], values["S"])
    wasted = np.maximum(1 - shares["retiring"] - frontend - backend, 0)
    return shares | {
        "frontend_bound": frontend,
        "backend_bound": backend,
        "bad_speculation": wasted,
    }


def _intel_memory(values: Values, shares: Shares, width: int) -> Floats:
    stores = values["store_stall_cycles"]
    few_ports = values["one_port_cycles"] + shares["retiring"] * values["two_port_cycles"]
    stalls = values["stall_cycles"] + few_ports + stores
    return shares["backend_bound"] * _part(values["load_stall_cycles"] + stores, stalls)


def _icelake_heavy(values: Values, shares: Shares, width: int) -> Floats:
    retired = _part(values["slots.retiring"], values["uops_issued"])
    few_uops = _part(values["dec0_uops"] - values["dec0_cycles"], values["mite_uops"])
    return retired * ratio(values["ms_uops"], values["S"]) + shares["retiring"] * few_uops


def _zen_level1(values: Values, width: int) -> Shares:
    slots = {
        "retiring": values["slots.retiring"],
        "bad_speculation": np.maximum(values[_DISPATCHED] - values["slots.retiring"], 0),
        "frontend_bound": values["slots.frontend_bound"],
        "backend_bound": values["slots.backend_bound"],
        "smt_contention": values["slots.smt_contention"],
    }
    return {node: ratio(count, values["S"]) for node, count in slots.items()}


def _cycle_slots(values: Values, width: int) -> Floats:
    return width * values["cycles"]


def _with_the_rest(shares: Shares, rest: str) -> Shares:
    return shares | {rest: np.maximum(1 - np.sum([*shares.values()], axis=0), 0)}


def _skylake_level1(values: Values, width: int) -> Shares:
    wasted = values["uops_issued"] - values["slots.retiring"] + width * values["recovery_cycles"]
    slots = {
        "retiring": values["slots.retiring"],
        "bad_speculation": np.maximum(wasted, 0),
        "frontend_bound": values["slots.frontend_bound"],
    }
    return _with_the_rest(
        {node: ratio(n, values["S"]) for node, n in slots.items()}, "backend_bound"
    )


def _bubbles_level1(values: Values, width: int) -> Shares:
    recovery = values["recovery_slots"] / width
    return _skylake_level1({**values, "recovery_cycles": recovery}, width)


def _gracemont_level1(values: Values, width: int) -> Shares:
    counted = (node for node in _LEVEL1 if node != "bad_speculation")
    return _with_the_rest(
        {node: ratio(values[f"slots.{node}"], values["S"]) for node in counted}, "bad_speculation"
    )


def _from_metric(child: str) -> Split:
    def compute(values: Values, shares: Shares, width: int) -> Floats:
        dropped = _dropped(values) if child == "fetch_latency" else 0
        return ratio(values[f"slots.{child}"], values["S"]) - dropped

    return Split(child, (f"slots.{child}",), "its topdown event / the sum of level 1", compute)


_METRIC_EVENTS = tuple(f"slots.{node}" for node in _LEVEL1)
_FETCH_LATENCY = Split(
    "fetch_latency",
    ("zero_uop_cycles",),
    "width x cycles with no uop delivered / slots",
    lambda values, shares, width: (
        width * ratio(values["zero_uop_cycles"], values["S"]) - _dropped(values)
    ),
)
_MISPREDICTS = Split(
    "branch_mispredicts",
    ("branch_misses", "machine_clears"),
    "bad speculation x mispredicts / (mispredicts + machine clears)",
    lambda values, shares, width: (
        shares["bad_speculation"]
        * _part(values["branch_misses"], values["branch_misses"] + values["machine_clears"])
    ),
)
_INTEL_MEMORY = Split(
    "memory_bound",
    (
        "load_stall_cycles",
        "store_stall_cycles",
        "stall_cycles",
        "one_port_cycles",
        "two_port_cycles",
    ),
    "backend x (load stalls + store stalls) / (all stalls + store stalls + 1-port cycles"
    " + retiring x 2-port cycles)",
    _intel_memory,
)

PRINTED = Method(
    events="",
    inputs=(),
    text="perf's own figure: the file does not hold the counts behind it",
    slots=_metric_slots,
    level1=_metric_fractions,
    splits=(),
)

METHODS = {
    "icelake": Method(
        events="slots and the four topdown-* events in a group",
        inputs=_METRIC_EVENTS,
        text="its topdown event / the sum of the four; int_misc.uop_dropping and"
        " int_misc.clears_count, if counted, correct frontend and backend",
        slots=_metric_slots,
        level1=_metric_fractions,
        corrections=("uops_dropped", _CLEARS),
        correct=_intel_corrections,
        splits=(
            Split(
                "heavy_operations",
                (
                    "slots.retiring",
                    "uops_issued",
                    "ms_uops",
                    "mite_uops",
                    "dec0_uops",
                    "dec0_cycles",
                ),
                "retired / issued x microcode uops / slots + retiring x (complex decoder's uops"
                " - its cycles) / legacy decoders' uops",
                _icelake_heavy,
            ),
            _MISPREDICTS,
            _FETCH_LATENCY,
            _INTEL_MEMORY,
        ),
    ),
    "metrics": Method(
        events="slots and the topdown-* events in a group",
        inputs=_METRIC_EVENTS,
        text="its topdown event / the sum of the four; int_misc.uop_dropping, if counted,"
        " corrects frontend",
        slots=_metric_slots,
        level1=_metric_fractions,
        corrections=("uops_dropped",),
        correct=_intel_corrections,
        splits=tuple(
            map(
                _from_metric,
                ("heavy_operations", "branch_mispredicts", "fetch_latency", "memory_bound"),
            )
        ),
    ),
    "skylake": Method(
        events="cycles and the first four GP events of its default list",
        inputs=(
            "cycles",
            "slots.retiring",
            "slots.frontend_bound",
            "uops_issued",
            "recovery_cycles",
        ),
        text="slots = 4 x cycles; bad speculation = (issued - retired + 4 x recovery cycles)"
        " / slots; backend is the rest",
        slots=_cycle_slots,
        level1=_skylake_level1,
        splits=(
            Split(
                "heavy_operations",
                ("slots.retiring", "fused_uops", "instructions"),
                "(uops retired + fused uops - instructions) / slots",
                lambda values, shares, width: ratio(
                    values["slots.retiring"] + values["fused_uops"] - values["instructions"],
                    values["S"],
                ),
            ),
            _MISPREDICTS,
            _FETCH_LATENCY,
            _INTEL_MEMORY,
        ),
    ),
    "bubbles": Method(
        events="the five topdown-* events that Linux names up to Skylake",
        inputs=(
            "total_slots",
            "slots.retiring",
            "slots.frontend_bound",
            "uops_issued",
            "recovery_slots",
        ),
        text="its topdown event / total slots; bad speculation = (issued - retired + recovery"
        " bubbles) / total slots; backend is the rest",
        slots=lambda values, width: values["total_slots"],
        level1=_bubbles_level1,
        splits=(),
    ),
    "gracemont": Method(
        events="cycles and the topdown-* events",
        inputs=("cycles", "slots.retiring", "slots.frontend_bound", "slots.backend_bound"),
        text="its topdown event / (width x cycles); bad speculation is the rest",
        slots=_cycle_slots,
        level1=_gracemont_level1,
        thresholds={"retiring": 0.75, "frontend_bound": 0.2, "backend_bound": 0.1},
        splits=(),
    ),
    "skymont": Method(
        events="cycles and the four topdown-* events",
        inputs=("cycles", *_METRIC_EVENTS),
        text="its topdown event / (width x cycles)",
        slots=_cycle_slots,
        level1=_metric_fractions,
        splits=(),
    ),
    "zen4": Method(
        events="the six events of its default list",
        inputs=(
            *("cycles", "slots.retiring", _DISPATCHED),
            *("slots.frontend_bound", "slots.backend_bound", "slots.smt_contention"),
        ),
        text="its slots / (width x cycles); bad speculation is ops dispatched - ops retired",
        slots=_cycle_slots,
        level1=_zen_level1,
        borrowed_thresholds=True,
        splits=(
            Split(
                "heavy_operations",
                ("slots.heavy_operations", "slots.retiring"),
                "retiring x microcode ops / ops retired",
                lambda values, shares, width: (
                    shares["retiring"]
                    * _part(values["slots.heavy_operations"], values["slots.retiring"])
                ),
            ),
            _MISPREDICTS,
            _FETCH_LATENCY,
            Split(
                "memory_bound",
                ("memory_cycles", "backend_cycles"),
                "backend x cycles waiting for a load / cycles waiting for any op",
                lambda values, shares, width: (
                    shares["backend_bound"]
                    * _part(values["memory_cycles"], values["backend_cycles"])
                ),
            ),
        ),
    ),
}
