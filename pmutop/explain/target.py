"""A chip as it is configured, to which event lists can be put."""

from pathlib import Path

from msgspec import Struct

from pmutop.chips.spec import Chip
from pmutop.scheduling.requests import requests_for
from pmutop.scheduling.schedule import Schedule
from pmutop.scheduling.settings import KernelSettings


class Target(Struct, frozen=True):
    chip: Chip
    settings: KernelSettings
    smt: bool = True
    catalog: Path | None = None

    def schedule(self, events: str) -> Schedule:
        return Schedule(self.chip, requests_for(events, self.chip, self.catalog), self.settings)
