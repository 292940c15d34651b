"""The event names that perf knows on every machine."""

import re

from pmutop.events.pmu import NamedEvent, Pmu

RAW = re.compile(r"r(?:0x)?([0-9a-f]{1,16})")

SYNONYMS = {
    "cpu-cycles": "cycles",
    "branch-instructions": "branches",
    "idle-cycles-frontend": "stalled-cycles-frontend",
    "idle-cycles-backend": "stalled-cycles-backend",
    "faults": "page-faults",
    "cs": "context-switches",
    "migrations": "cpu-migrations",
}

_CACHES = {
    "l1-dcache": ("load", "store", "prefetch"),
    "l1-icache": ("load", "prefetch"),
    "llc": ("load", "store", "prefetch"),
    "dtlb": ("load", "store", "prefetch"),
    "itlb": ("load",),
    "branch": ("load",),
    "node": ("load", "store", "prefetch"),
}

CACHE_NAMES = tuple(
    f"{cache}-{name}"
    for cache, accesses in _CACHES.items()
    for access in accesses
    for name in (f"{access}{'es' if access == 'prefetch' else 's'}", f"{access}-misses")
)

# These always parse. A chip that has no code for one refuses to open it.
HARDWARE_NAMES = (
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
    *CACHE_NAMES,
)

# What the names that mean the same on every chip count, in the words of the formulas.
SIGNALS = {
    "cycles": "cycles",
    "instructions": "instructions",
    "branches": "branches",
    "branch-misses": "branch_misses",
    "cache-references": "llc_references",
    "cache-misses": "llc_misses",
    "slots": "slots",
    "topdown-retiring": "slots.retiring",
    "topdown-bad-spec": "slots.bad_speculation",
    "topdown-fe-bound": "slots.frontend_bound",
    "topdown-be-bound": "slots.backend_bound",
    "topdown-heavy-ops": "slots.heavy_operations",
    "topdown-br-mispredict": "slots.branch_mispredicts",
    "topdown-fetch-lat": "slots.fetch_latency",
    "topdown-mem-bound": "slots.memory_bound",
    # Up to Skylake. perf prints them scaled to slots.
    "topdown-total-slots": "total_slots",
    "topdown-slots-issued": "uops_issued",
    "topdown-slots-retired": "slots.retiring",
    "topdown-fetch-bubbles": "slots.frontend_bound",
    "topdown-recovery-bubbles": "recovery_slots",
}

_TRAFFIC = {
    r"(data_|cas_count_)?reads?|unc_m_cas_count\.rd": "dram_read",
    r"(data_|cas_count_)?writes?|unc_m_cas_count\.wr": "dram_write",
    r"data_total|unc_m_cas_count\.all": "dram_read+dram_write",
    r"bw_in_port(?P<port>\d)": r"pcie_in.\g<port>",
    r"bw_out_port(?P<port>\d)": r"pcie_out.\g<port>",
}


def traffic_signal(pmu: str, name: str) -> str:
    """What an uncore event moves, if its name tells."""
    patterns = _TRAFFIC.items() if re.search("imc|iio", pmu) else ()
    matches = ((re.fullmatch(pattern, name), signal) for pattern, signal in patterns)
    return next((match.expand(signal) for match, signal in matches if match), "")


def generic_code(name: str) -> tuple[int, int]:
    """The type and config by which the kernel knows one of HARDWARE_NAMES."""
    for number, cache in enumerate(_CACHES):
        if name.startswith(f"{cache}-") and name != "branch-misses":
            access = [each in name for each in ("load", "store", "prefetch")].index(True)
            return 3, number | access << 8 | name.endswith("misses") << 16
    return 0, HARDWARE_NAMES.index(name)


_SOFTWARE_EVENTS = (
    ("cpu-clock", "Time by the CPU's clock"),
    ("task-clock", "Time for which the task ran"),
    ("page-faults", "Page faults of any kind"),
    ("context-switches", "Switches from one task to another"),
    ("cpu-migrations", "Moves of a task to another CPU"),
    ("minor-faults", "Page faults served from memory"),
    ("major-faults", "Page faults that waited for a device"),
    ("alignment-faults", "Misaligned accesses that the kernel repaired"),
    ("emulation-faults", "Instructions that the kernel emulated"),
    ("dummy", "Counts nothing"),
    ("bpf-output", "Carries the output of a BPF program"),
    ("cgroup-switches", "Switches to a task of another cgroup"),
)

# perf works these out itself, so they have no code.
_TOOL_EVENTS = {
    "duration_time": "Time by the wall clock",
    "user_time": "The command's time in user mode",
    "system_time": "The command's time in the kernel",
}
TRACEPOINT = NamedEvent("", 0, "A tracepoint, if the kernel has it", origin="tracepoint")

SOFTWARE = Pmu(
    "software",
    "software",
    {},
    {
        name: NamedEvent(name, code, text, origin="generic")
        for code, (name, text) in enumerate(_SOFTWARE_EVENTS)
    }
    | {
        name: NamedEvent(name, 0, text, origin="perf itself") for name, text in _TOOL_EVENTS.items()
    },
)
