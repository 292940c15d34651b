"""Which of our chips this machine has."""

import re
from pathlib import Path

from pmutop.base.errors import InputError
from pmutop.chips import chip_names, load_chip
from pmutop.chips.spec import Chip

_VENDORS = {"GenuineIntel": "intel", "AuthenticAMD": "amd"}


def host_chip(cpuinfo: Path = Path("/proc/cpuinfo")) -> Chip:
    first_cpu = cpuinfo.read_text(errors="replace").partition("\n\n")[0] if cpuinfo.exists() else ""
    fields = dict(re.findall(r"^(vendor_id|cpu family|model)\s*: (\w+)$", first_cpu, re.MULTILINE))
    family, model = (int(fields.get(key, "-1")) for key in ("cpu family", "model"))
    for chip in map(load_chip, chip_names()):
        for cpuid in chip.cpuids:
            own_family, *models = (int(part, 16) for part in re.split("[-:]", cpuid))
            same_family = (
                chip.vendor == _VENDORS.get(fields.get("vendor_id", "")) and family == own_family
            )
            if same_family and models[0] <= model <= models[-1]:
                return chip
    raise InputError(
        "this machine's CPU is not one that pmutop knows.\n"
        f"Give --chip with one of {', '.join(chip_names())}."
    )
