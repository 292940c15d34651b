"""The mmap ring through which the kernel delivers samples."""

import mmap
import resource
import struct
from pathlib import Path

import numpy as np
from msgspec import Struct, field

from pmutop.base.arrays import Ints, zeros
from pmutop.live.permissions import may_lock_any_memory
from pmutop.live.sysfs import online_cpus, read_text
from pmutop.readings.samples import MEMORY_LEVELS, NO_LEVEL

# The words of a sample after its header, in the order of syscall.SAMPLE_TYPE.
IP, TASK, TIME, CPU, PERIOD, WEIGHT, DATA_SOURCE = range(1, 8)

_SAMPLE_WORDS = 8
_MMAP, _LOST, _THROTTLE, _FORK, _SAMPLE, _LOST_SAMPLES = 1, 2, 5, 7, 9, 13
_HEAD, _TAIL = 128, 129  # words of the control page
_RUN = 4096
_LARGEST_RING_BYTES = 256 << 10

_HIT = 0x02
_LEVEL_BITS = {"L1": 0x08, "LFB": 0x10, "L2": 0x20, "L3": 0x40, "DRAM": 0x80, "remote": 0xF00}
_LEVEL_NUMBERS = {"L1": 0x1, "LFB": 0xC, "L2": 0x2, "L3": 0x3, "DRAM": 0xD}
_REMOTE = 1 << 37


def ring_pages(rings: int) -> int:
    """Of data for each ring, so that all fit the memory that this user may lock."""
    largest = max(_LARGEST_RING_BYTES // mmap.PAGESIZE, 1)
    limit = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]
    if limit == resource.RLIM_INFINITY or may_lock_any_memory() or not rings:
        return largest
    kib_a_cpu = int(read_text(Path("/proc/sys/kernel/perf_event_mlock_kb")) or 516)
    budget = (kib_a_cpu << 10) // mmap.PAGESIZE * len(online_cpus()) + limit // mmap.PAGESIZE
    # The allowance is the user's, so a quarter is left for their other runs.
    share = budget * 3 // 4 // rings - 1
    return min(largest, 1 << max(share.bit_length() - 1, 0) if share > 0 else 1)


def wakeup_bytes(pages: int) -> int:
    """How full a ring is when the kernel asks for it to be emptied."""
    return pages * mmap.PAGESIZE // 4


class Records(Struct):
    samples: Ints = field(default_factory=lambda: zeros(0, _SAMPLE_WORDS))
    # pid, start, size, offset, path
    mappings: list[tuple[int, int, int, int, bytes]] = field(default_factory=list)
    parents: dict[int, int] = field(default_factory=dict)  # of new processes
    lost: int = 0
    throttles: int = 0


class Ring:
    def __init__(self, descriptor: int, period: int, pages: int) -> None:
        self.descriptor = descriptor
        self._period = period  # 0 in frequency mode
        self._map = mmap.mmap(descriptor, (1 + pages) * mmap.PAGESIZE)
        self._size = len(self._map) - mmap.PAGESIZE
        self._control = memoryview(self._map)[: mmap.PAGESIZE].cast("Q")

    def drain(self) -> Records:
        head, tail = self._control[_HEAD], self._control[_TAIL]
        start = mmap.PAGESIZE + tail % self._size
        data = self._map[start : start + head - tail]
        # Records wrap around the ring's end.
        data += self._map[mmap.PAGESIZE : mmap.PAGESIZE + head - tail - len(data)]
        self._control[_TAIL] = head
        records = parse(data)
        if self._period:  # see syscall.FIXED_PERIOD_SAMPLE_TYPE
            records.samples[:, CPU] = records.samples[:, PERIOD]
            records.samples[:, PERIOD] = self._period
        return records

    def close(self) -> None:
        self._control.release()
        self._map.close()


def parse(data: bytes) -> Records:
    words, records, runs, at = np.frombuffer(data, np.int64), Records(), [], 0
    while at < len(words):
        kind, _, size = struct.unpack_from("IHH", data, 8 * at)
        if kind == _SAMPLE:
            # Samples are all of one size, so a run of them is one array.
            others = words[at : at + _RUN * _SAMPLE_WORDS : _SAMPLE_WORDS] & 0xFFFFFFFF != _SAMPLE
            size = 8 * _SAMPLE_WORDS * (int(others.argmax()) or len(others))
            runs.append(words[at : at + size // 8])
        elif kind == _MMAP:
            pid, _, start, length, offset = struct.unpack_from("IIQQQ", data, 8 * at + 8)
            path = data[8 * at + 40 : 8 * at + size].partition(b"\0")[0]
            records.mappings.append((pid, start, length, offset, path))
        elif kind == _FORK:
            pid, parent = struct.unpack_from("II", data, 8 * at + 8)
            if pid != parent:  # or it is a thread
                records.parents[pid] = parent
        elif kind in (_LOST, _LOST_SAMPLES):
            records.lost += int(words[at + (2 if kind == _LOST else 1)])
        records.throttles += kind == _THROTTLE
        at += max(size // 8, 1)
    if runs:
        records.samples = np.concatenate(runs).reshape(-1, _SAMPLE_WORDS)
    return records


def levels_of(data_source: Ints) -> Ints:
    """From `perf_mem_data_src`, which newer kernels fill in as a number and older ones as bits."""
    levels = np.full(len(data_source), NO_LEVEL)
    bits, number = data_source >> 5 & 0x3FFF, data_source >> 33 & 0xF
    for level, name in enumerate(MEMORY_LEVELS):
        hit = (bits & _LEVEL_BITS[name] != 0) & (bits & _HIT != 0)
        levels[hit | (number == _LEVEL_NUMBERS.get(name, -1))] = level
    levels[data_source & _REMOTE != 0] = MEMORY_LEVELS.index("remote")
    return levels
