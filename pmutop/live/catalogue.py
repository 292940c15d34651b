"""What this machine can count: its PMUs with all known names, and the best default events."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from pmutop.base.errors import InputError
from pmutop.chips.host import host_chip
from pmutop.chips.names import named_pmus
from pmutop.chips.spec import Chip
from pmutop.events.catalog import events_in
from pmutop.events.generic import SIGNALS
from pmutop.events.pmu import Pmu
from pmutop.live.sysfs import DEVICES, HostPmu, discover
from pmutop.readings.setup import CorePmuInfo

_GENERIC_GROUPS = ("instructions cycles", "branches branch-misses", "cache-references cache-misses")
# Small enough to run beside the NMI watchdog.
_FORMULA_GROUPS = {
    "skylake": (
        "uops_issued.any uops_retired.retire_slots int_misc.recovery_cycles"
        " idq_uops_not_delivered.core",
    ),
    "zen4": (
        "ls_not_halted_cyc ex_ret_ops de_src_op_disp.all",
        " ".join(
            f"de_no_dispatch_per_slot.{part}"
            for part in ("no_ops_from_frontend", "backend_stalls", "smt_contention")
        ),
    ),
}


def known_chip() -> Chip | None:
    with suppress(InputError):
        return host_chip()
    return None


class Hardware:
    def __init__(
        self, chip: Chip | None, catalog: Path | None = None, devices: Path = DEVICES
    ) -> None:
        self.chip = chip
        self.pmus: dict[str, HostPmu] = discover(devices)
        known = {pmu.name: pmu for pmu in named_pmus(chip, catalog)} if chip else {}
        for name, each in self.pmus.items():
            if each.pmu.kind == "core":
                self.pmus[name] = replace(each, pmu=_merged(each.pmu, known.get(name), catalog))
        self.cores = [
            each for each in self.pmus.values() if each.pmu.kind == "core" and each.exists
        ]
        self.hybrid = len(self.cores) > 1

    @property
    def named(self) -> list[Pmu]:
        return [each.pmu for each in self.pmus.values()]

    def core_infos(self) -> tuple[CorePmuInfo, ...]:
        known = {core.pmu: core for core in self.chip.cores} if self.chip else {}
        return tuple(
            CorePmuInfo(name, core.width, core.ghz, core.topdown)
            if (core := known.get(name := each.pmu.name))
            else CorePmuInfo(name, 0, 0, "metrics" if "slots" in each.pmu.events else "")
            for each in self.cores
        )

    def default_events(self, system_wide: bool) -> str:
        groups = [
            group
            for each, info in zip(self.cores, self.core_infos(), strict=True)
            for group in self._core_groups(each.pmu, info.topdown)
        ]
        clock = "cpu-clock" if system_wide else "task-clock"
        groups.append(f"{{{clock},page-faults,context-switches,cpu-migrations}}")
        return ",".join([*groups, *(self.bandwidth_events() if system_wide else ())])

    def bandwidth_events(self) -> list[str]:
        """Free-running counters where there are any, since they take nothing from other users."""
        found: dict[str, str] = {}
        for pmu in sorted(self.named, key=lambda pmu: "free_running" not in pmu.name):
            family = pmu.name.rstrip("0123456789").removesuffix("_")
            for event in pmu.events.values() if pmu.kind == "uncore" else ():
                if event.signal and event.unit == "MiB":
                    found.setdefault(event.signal, f"{family}/{event.name}/")
        return [found[signal] for signal in sorted(found)]

    def samplers(self, system_wide: bool) -> Iterator[str]:
        """The best first; the first that opens is taken."""
        if "ibs_op" in self.pmus and system_wide:
            yield "ibs_op//"
        if self.cores and all("mem-loads" in each.pmu.events for each in self.cores):
            yield ",".join(
                f"{{{pmu.name}/mem-loads-aux/,{loads}}}" if "mem-loads-aux" in pmu.events else loads
                for pmu in (each.pmu for each in self.cores)
                for loads in [f"{pmu.name}/mem-loads,ldlat=30/pp"]
            )
        if self.cores:
            yield "cycles:P"
        yield "cpu-clock:I" if system_wide else "cpu-clock"  # or the idle loop would head the list

    def _core_groups(self, pmu: Pmu, method: str) -> Iterator[str]:
        groups = [*_GENERIC_GROUPS, *_FORMULA_GROUPS.get(method, ())]
        metrics = [name for name in SIGNALS if name.startswith("topdown-") and name in pmu.events]
        if metrics and method and method not in _FORMULA_GROUPS:
            groups.append(" ".join(["slots"] * ("slots" in pmu.events) + metrics))
        for group in groups:
            names = (f"{pmu.name}/{name}/" if self.hybrid else name for name in group.split())
            yield f"{{{','.join(names)}}}"


def _merged(found: Pmu, known: Pmu | None, catalog: Path | None) -> Pmu:
    """The kernel's own aliases win, but keep what pmutop knows of their meaning."""
    if not known:
        tables = (
            [] if not catalog else sorted(catalog.glob("*.json")) if catalog.is_dir() else [catalog]
        )
        more = {e.name: e for path in tables for e in events_in(path, found.name, found.formats)}
        return replace(found, events={**more, **found.events})
    events = dict(known.events)
    for name, event in found.events.items():
        events[name] = (
            replace(events[name], config=event.config, config1=event.config1)
            if name in events
            else event
        )
    return replace(known, formats=found.formats or known.formats, events=events)
