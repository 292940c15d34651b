"""What the CPUs of one kind do: counts over time, and the details of any single event."""

from typing import NamedTuple

import numpy as np

from pmutop.base.arrays import Bools, Floats, Ints, ints, zeros
from pmutop.chips.pmus import SLOW_LOADS, UNMODELLED_SIGNALS
from pmutop.chips.spec import Core
from pmutop.readings.samples import MEMORY_LEVELS, NO_LEVEL
from pmutop.sim.workload import latency
from pmutop.sim.workload.keyed import stream_key, uniforms
from pmutop.sim.workload.paced import PacedTally
from pmutop.sim.workload.program import Program
from pmutop.sim.workload.signals import CODE_MISS_LEVELS, Rates, rates_of
from pmutop.sim.workload.slices import Slices
from pmutop.sim.workload.symbols import HOT_SITE_SHARE, Symbols
from pmutop.sim.workload.tally import SILENT, Tally

TRACKS = 256  # CPU n + 256 runs what CPU n does, which bounds the tables' size


class Occurrences(NamedTuple):
    """Single events."""

    functions: Ints
    sites: Ints  # the instruction within the function's loop
    levels: Ints  # into MEMORY_LEVELS, or NO_LEVEL
    latencies: Ints
    luck: Floats  # a spare uniform number, for what hardware leaves to chance


class Workload:
    """A column is one signal under one privilege filter; a lane is one CPU."""

    def __init__(self, program: Program, core: Core, cpus: Ints, seed: int) -> None:
        self.cpus = cpus
        self.seed = seed
        self.symbols = Symbols(program)
        self._functions = program.functions
        self._rates = [rates_of(function.code, core) for function in self._functions]
        self._main_symbols_of = {
            (number, in_burst): phase.main_symbols(in_burst)
            for number, phase in enumerate(program.phases)
            for in_burst in (False, True)
        }
        self._op_levels = np.array([_op_level_shares(rates) for rates in self._rates])
        self.slices = Slices(program, seed)
        tracks, self._track = np.unique(cpus % TRACKS, return_inverse=True)
        self._function_at, self._cycles = _cycles(program, self.slices, tracks, core.ghz)
        self.tally = (PacedTally if program.follows_host else Tally)(self.slices, self._track)
        self._columns: dict[tuple[str, str, int], int] = {}
        self._keys = zeros(1)
        self._per_cycle = np.zeros((1, len(self._functions)))
        self._level_edges = np.zeros((1, len(self._functions), len(MEMORY_LEVELS)))
        self._tails = np.ones((1, len(MEMORY_LEVELS)))

    def column(self, signal: str, rings: str = "uk", threshold: int = 0) -> int:
        """`signal` may be a sum, `a+b`. `threshold` is the latency that slow loads exceed."""
        if not signal or not rings or signal in UNMODELLED_SIGNALS:
            return SILENT
        key = (signal, rings, threshold if signal == SLOW_LOADS else 0)
        if key not in self._columns:
            self._columns[key] = self._add_column(*key)
        return self._columns[key]

    def by_symbol(self, column: int) -> Floats:
        """[symbol, slice]: the events a nanosecond in each symbol, on all these CPUs together."""
        lanes_of_track = np.bincount(self._track)[None, :, None]
        rates = (self._cycles * lanes_of_track).sum(1) * self._per_cycle[column][self._function_at]
        by_symbol = np.zeros((len(self.symbols.unique), len(self.slices)))
        places = self.symbols.of_function[self._function_at], np.arange(len(self.slices))
        np.add.at(by_symbol, places, rates)
        return by_symbol

    def main_symbols(self, start_ns: int, end_ns: int) -> list[tuple[int, str]]:
        """What runs from each time on; of a long stretch, at most the last lap and a bit."""
        slices = self.slices
        laps, places, _ = slices.locate(ints([start_ns, end_ns - 1]))
        first, last = (laps * len(slices) + places).tolist()
        laps, places = np.divmod(np.arange(max(first, last - len(slices)), last + 1), len(slices))
        starts = np.maximum(laps * slices.lap_ns + slices.starts[places], start_ns).tolist()
        names = [
            self._main_symbols_of[key]
            for key in zip(
                slices.phase[places].tolist(), slices.in_burst[places].tolist(), strict=True
            )
        ]
        turns = zip(starts, names, ["", *names], strict=False)
        return [(time_ns, name) for time_ns, name, previous in turns if name != previous]

    def counts_signal(self, columns: Ints, signal: str) -> Bools:
        matches: Bools = np.array([False, *(key[0] == signal for key in self._columns)])
        return matches[columns]

    def per_cycle(self, columns: Ints | int, functions: Ints) -> Floats:
        return self._per_cycle.take(columns * len(self._functions) + functions)

    def occurrences(self, lanes: Ints, columns: Ints, ordinals: Ints, times: Ints) -> Occurrences:
        draws = uniforms(self._keys[columns], self.cpus[lanes], ordinals, 5)
        functions = self._choose_functions(lanes, columns, times, draws[0])

        anywhere = (draws[1] - HOT_SITE_SHARE) / (1 - HOT_SITE_SHARE)
        elsewhere = (anywhere * self.symbols.length[functions]).astype(np.int64)
        sites = np.where(anywhere < 0, self.symbols.hot_site[functions], elsewhere)

        edges = self._level_edges.reshape(-1, len(MEMORY_LEVELS)).T
        levels = _passed(edges.take(columns * len(self._functions) + functions, 1), draws[2])
        levels[levels == len(MEMORY_LEVELS)] = NO_LEVEL
        latencies = latency.draw(
            levels, (1 - draws[3]) * self._tails.take(columns * len(MEMORY_LEVELS) + levels)
        )
        return Occurrences(functions, sites, levels, latencies * (levels >= 0), draws[4])

    def _choose_functions(self, lanes: Ints, columns: Ints, times: Ints, luck: Floats) -> Ints:
        index = self.slices.locate(times)[1]
        cells = self._track[lanes] * len(self.slices) + index
        # Neighbours mostly have the same lane, column and slice, and so the same odds.
        is_new = np.ones(len(cells), bool)
        is_new[1:] = (cells[1:] != cells[:-1]) | (columns[1:] != columns[:-1])
        firsts, run = is_new.nonzero()[0], is_new.cumsum() - 1
        candidates = self._function_at.take(index[firsts], 1)
        weights = self._cycles.reshape(len(candidates), -1).take(cells[firsts], 1)
        weights *= self._per_cycle.take(columns[firsts] * len(self._functions) + candidates)
        edges = weights.cumsum(0).take(run, 1)
        return ints(candidates.take(_passed(edges[:-1], luck * edges[-1]) * len(firsts) + run))

    def _add_column(self, signal: str, rings: str, threshold: int) -> int:
        tails = latency.share_slower_than(threshold)
        counted = [("k" if function.kernel else "u") in rings for function in self._functions]
        per_cycle = np.array([_rate(signal, rates, tails) for rates in self._rates]) * counted
        levels = self._op_levels
        if signal in (SLOW_LOADS, "fetches"):
            levels = np.array([_level_shares(signal, rates, tails) for rates in self._rates])
        self._keys = np.append(self._keys, stream_key(self.seed, f"{signal}/{rings}/{threshold}"))
        self._per_cycle = np.concatenate([self._per_cycle, [per_cycle]])
        self._level_edges = np.concatenate([self._level_edges, [levels.cumsum(1)]])
        self._tails = np.concatenate([self._tails, [tails]])
        # Summed row by row, not by BLAS, whose rounding could vary with the number of CPUs.
        return self.tally.add((self._cycles * per_cycle[self._function_at][:, None]).sum(0))


def _passed(edges: Floats, values: Floats) -> Ints:
    """How many of the edges [edge, value] each value has reached."""
    return ints(np.add.reduce((edges <= values).view(np.uint8), 0, np.uint16))


def _cycles(program: Program, slices: Slices, tracks: Ints, ghz: float) -> tuple[Ints, Floats]:
    """The functions [place, slice], and their cycles a nanosecond [place, track, slice]."""
    places = max(len(phase.functions) for phase in program.phases)
    functions, shares = zeros(places, len(program.phases)), np.zeros((places, len(program.phases)))
    first = 0
    for number, phase in enumerate(program.phases):
        count = len(phase.functions)
        functions[:, number] = first + np.minimum(np.arange(places), count - 1)
        shares[:count, number] = [function.share for function in phase.functions]
        first += count
    wobble = np.array([1 + slices.noise(f"function {place}", tracks) for place in range(places)])
    in_burst = np.array([function.in_burst for function in program.functions])
    runs = in_burst[functions[:, slices.phase]] == slices.in_burst
    weights = (shares[:, slices.phase] * runs)[:, None] * wobble
    busy = np.array([np.take(phase.busy, tracks, mode="wrap") for phase in program.phases])
    busy = busy[slices.phase].T
    # A saturated CPU stays nearly so; a half-idle one varies most.
    busy = np.minimum(busy * (1 + slices.noise("busy", tracks) * (1.1 - busy)), 1)
    return ints(functions[:, slices.phase]), weights / weights.sum(0) * busy * ghz


def _loads_by_level(rates: Rates) -> Floats:
    return np.array([rates[f"load.{level}"] for level in MEMORY_LEVELS])


def _rate(signal: str, rates: Rates, tails: Floats) -> float:
    if signal == SLOW_LOADS:
        return float((_loads_by_level(rates) * tails).sum())
    return sum(rates[part] for part in signal.split("+"))


def _level_shares(signal: str, rates: Rates, tails: Floats) -> Floats:
    """Where the data of a slow load or a fetch comes from."""
    if signal == SLOW_LOADS:
        slow = _loads_by_level(rates) * tails
        return slow / (slow.sum() or 1)
    missing = rates["icache_misses"] / (rates["fetches"] or 1)
    return np.array(
        [1 - missing, *(missing * CODE_MISS_LEVELS.get(name, 0) for name in MEMORY_LEVELS[1:])]
    )


def _op_level_shares(rates: Rates) -> Floats:
    """The same for any other event. What is left of 1 is not a load."""
    return _loads_by_level(rates) / max(rates["slots.retiring"], rates["loads"], 1e-30)
