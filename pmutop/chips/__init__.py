"""Chips as data: counters, constraints, registers and event names."""

from functools import cache
from pathlib import Path

from pmutop.base.errors import unknown
from pmutop.base.tomlfile import read_toml
from pmutop.chips.spec import Chip

DATA = Path(__file__).parent / "data"


def chip_names() -> list[str]:
    return sorted(path.stem for path in DATA.glob("*.toml"))


@cache
def load_chip(name: str) -> Chip:
    if name.lower() not in chip_names():
        raise unknown("chip", name, chip_names())
    return read_toml(DATA / f"{name.lower()}.toml", Chip)
