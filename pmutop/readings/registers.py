"""Registers as they stood at a reading, with what is needed to decode them."""

from msgspec import Struct

from pmutop.base.arrays import Ints


class BitField(Struct, frozen=True):
    name: str
    ranges: tuple[tuple[int, int], ...]  # lowest bit and width; the value's low bits come first


class RegisterInfo(Struct, frozen=True):
    name: str
    address: int | None
    bits: int
    fields: tuple[BitField, ...] = ()
    counter: str = ""  # the counter that it belongs to
    row: int | None = None  # the event that it always counts


class RegisterBank(Struct, frozen=True, eq=False):
    pmu: str
    registers: tuple[RegisterInfo, ...]
    cpus: Ints  # the CPU through which each lane is read
    values: Ints  # [register, lane]

    def of_first_cpu(self) -> "RegisterBank":
        return RegisterBank(self.pmu, self.registers, self.cpus[:1], self.values[:, :1].copy())


class Rotation(Struct, frozen=True, eq=False):
    """Who held each counter of a PMU at the latest ticks, oldest first."""

    pmu: str
    counters: tuple[str, ...]
    holders: Ints  # [counter, tick]: a row, FREE or WATCHDOG
    present: Ints  # by counter, at the read, which may be the first moment of the next tick
    tick_ns: int


FREE = -1
WATCHDOG = -2
