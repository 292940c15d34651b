"""The scenario file format, version 1."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from pmutop.sim.run import MAX_CPUS
from pmutop.sim.workload.program import Code, Share

MAX_SECONDS = 3600

Text = Annotated[str, Meta(max_length=2000)]
Name = Annotated[str, Meta(min_length=1, max_length=120)]
Ports = Annotated[tuple[Annotated[float, Meta(ge=0, le=64)], ...], Meta(max_length=8)]


class SymbolTable(Struct, forbid_unknown_fields=True):
    name: Name
    share: Share
    code: Name
    kernel: bool = False


class PhaseTable(Struct, forbid_unknown_fields=True):
    """A key that is left out comes from the scenario named by `like`, if there is one."""

    like: Name | None = None
    seconds: Annotated[float, Meta(ge=0.001, le=MAX_SECONDS)] = 10.0
    story: Text | None = None
    symbols: Annotated[list[SymbolTable], Meta(min_length=1, max_length=32)] | None = None
    busy: Annotated[tuple[Share, ...], Meta(min_length=1, max_length=256)] | Share | None = None
    pcie_in: Ports | None = None
    pcie_out: Ports | None = None


class ScenarioFile(Struct, forbid_unknown_fields=True):
    phases: Annotated[list[PhaseTable], Meta(min_length=1, max_length=64)]
    version: Literal[1] = 1
    description: Text = ""
    story: Text = ""
    chip: Name = "icelake-sp"
    cpus: Annotated[int, Meta(ge=1, le=MAX_CPUS)] = 16
    sockets: Annotated[int, Meta(ge=1, le=MAX_CPUS)] = 2
    smt: bool = True
    watchdog: bool = False
    events: list[str] | str | None = None
    interval: str | int = "1s"
    speed: Annotated[float, Meta(gt=0, le=1e6)] = 1.0
    jitter: Annotated[float, Meta(ge=0, le=0.45)] = 0.25
    code: dict[str, Code] = field(default_factory=dict)
