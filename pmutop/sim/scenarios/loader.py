"""Finding and reading scenarios: the built-in ones and the user's go the same way."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from pmutop.base.errors import InputError, did_you_mean
from pmutop.base.text import clean, quoted
from pmutop.base.tomlfile import find_file, named_files, read_toml
from pmutop.base.units import SECOND, parse_interval
from pmutop.chips import load_chip
from pmutop.sim.run import Run
from pmutop.sim.scenarios.schema import MAX_SECONDS, PhaseTable, ScenarioFile, SymbolTable
from pmutop.sim.settings import Settings
from pmutop.sim.workload.program import Code, Function, Phase, Program

DEFAULT_SCENARIO = "tour"

_HERE = Path(__file__).parent
_BUILTIN = _HERE / "builtin"
_ORDER = ("tour", "compute", "pointer-chase", "stream", "branchy", "frontend", "nic-flood", "ibs")
_SUM_TOLERANCE = 0.011  # lets three shares of 0.33 pass


@dataclass(frozen=True)
class Scenario:
    description: str
    speed: float
    run: Run


def scenario_files() -> dict[str, Path]:
    files = named_files(_BUILTIN, "scenario")
    return {name: files[name] for name in (*_ORDER, *files)}


def load_scenario(name_or_path: str) -> Scenario:
    path = find_file(name_or_path, scenario_files(), "scenario")
    file = read_toml(path, ScenarioFile)
    try:
        events = ",".join(file.events) if isinstance(file.events, list) else file.events
        run = Run(
            scenario=clean(path.stem),
            program=_program(file),
            chip=load_chip(file.chip),
            cpus=file.cpus,
            sockets=file.sockets,
            events=events,
            interval_ns=parse_interval(str(file.interval)),
            settings=Settings(watchdog=file.watchdog),
            smt=file.smt,
        )
        run.requests()
    except InputError as error:
        raise InputError(f"{clean(str(path))}: {error}") from None
    return Scenario(clean(file.description), file.speed, run)


@cache
def builtin_code() -> dict[str, Code]:
    return read_toml(_HERE / "code.toml", dict[str, Code])


def _program(file: ScenarioFile) -> Program:
    for name, code in file.code.items():
        shares = code.retiring + code.bad_speculation + code.frontend_bound + code.backend_bound
        _check_sum(shares, f"code.{clean(name)}: the four TopDown shares")
        if code.served_by.shares[0] < -1e-9:
            raise InputError(f"code.{clean(name)}.served_by: the shares add up to more than 1.")
    if sum(table.seconds for table in file.phases) > MAX_SECONDS:
        raise InputError(f"phases: together longer than the limit of {MAX_SECONDS} seconds.")
    kinds = builtin_code() | file.code
    phases = [_phase(table, kinds, f"phases[{n}]") for n, table in enumerate(file.phases)]
    if story := clean(file.story):
        told = (table.story is not None for table in file.phases)
        phases = [
            p if own else replace(p, story=story) for p, own in zip(phases, told, strict=True)
        ]
    return Program(tuple(phases), file.jitter)


def _phase(table: PhaseTable, kinds: dict[str, Code], place: str) -> Phase:
    if table.like is None and table.symbols is None:
        raise InputError(f"{place}: needs `symbols`, or `like` with a built-in scenario's name.")
    base = _model_phase(table.like, place) if table.like else Phase(0, ())
    busy = table.busy if table.busy is None or isinstance(table.busy, tuple) else (table.busy,)
    return Phase(
        length_ns=round(table.seconds * SECOND),
        functions=_functions(table.symbols, kinds, place) if table.symbols else base.functions,
        story=base.story if table.story is None else clean(table.story),
        busy=busy or base.busy,
        pcie_in=base.pcie_in if table.pcie_in is None else table.pcie_in,
        pcie_out=base.pcie_out if table.pcie_out is None else table.pcie_out,
    )


def _model_phase(name: str, place: str) -> Phase:
    known = [path.stem for path in sorted(_BUILTIN.glob("*.toml"))]
    if name not in known:
        raise InputError(
            f"{place}.like: no built-in scenario {quoted(name)}.{did_you_mean(name, known)}"
        )
    return _program(read_toml(_BUILTIN / f"{name}.toml", ScenarioFile)).phases[0]


def _functions(
    symbols: list[SymbolTable], kinds: dict[str, Code], place: str
) -> tuple[Function, ...]:
    _check_sum(sum(symbol.share for symbol in symbols), f"{place}.symbols: the shares")
    for number, symbol in enumerate(symbols):
        if symbol.code not in kinds:
            raise InputError(
                f"{place}.symbols[{number}].code: unknown kind {quoted(symbol.code)}."
                f"{did_you_mean(symbol.code, kinds)} A [code.NAME] table defines a new one."
            )
    return tuple(Function(clean(s.name), s.share, kinds[s.code], s.kernel) for s in symbols)


def _check_sum(total: float, what: str) -> None:
    if abs(total - 1) > _SUM_TOLERANCE:
        raise InputError(f"{what} add up to {total:.4g}. Make them add up to 1.")
