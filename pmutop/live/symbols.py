"""From a process and an address to a name: kallsyms, ELF symbol tables, or else file and offset."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
from msgspec import Struct

from pmutop.base.arrays import Ints, ints, zeros
from pmutop.base.text import clean
from pmutop.live.sysfs import read_text

_ELF64_SYMBOL = np.dtype(
    [
        ("name", "u4"),
        ("info", "u1"),
        ("other", "u1"),
        ("section", "u2"),
        ("value", "i8"),
        ("size", "i8"),
    ]
)
_FUNCTION = 2
_MOST_PROCESSES = 1024
_MOST_MAPPINGS = 1024
_MOST_GENERATIONS = 8
_MOST_NAMES = 1 << 14
_LONGEST_NAME = 200


class Table(Struct, frozen=True, eq=False):
    """Functions in the order of their addresses. Names stay in one blob until they are hit."""

    starts: Ints
    ends: Ints
    name_offsets: Ints
    names: bytes

    def find(self, address: int) -> tuple[str, int] | None:
        place = int(self.starts.searchsorted(address, "right")) - 1
        if place < 0 or address >= self.ends[place]:
            return None
        start = self.name_offsets[place]
        name = self.names[start : start + _LONGEST_NAME].partition(b"\0")[0]
        return clean(name.decode(errors="replace")), address - int(self.starts[place])


_EMPTY = Table(zeros(0), zeros(0), zeros(0), b"")


@dataclass(frozen=True)
class _File:
    identity: tuple[int, int, int]  # the same under any path, and new when it is rebuilt
    path: Path = field(compare=False)


@lru_cache(maxsize=256)
def elf_table(binary: _File) -> Table:
    """By offset in the file."""
    from elftools.elf.elffile import ELFFile  # a tenth of a second, which only samples need

    # Any process can map any bytes, and the library has no one exception for malformed ones.
    with suppress(Exception), binary.path.open("rb") as file:
        elf = ELFFile(file)
        section = elf.get_section_by_name(".symtab") or elf.get_section_by_name(".dynsym")
        if section is None or elf.elfclass != 64:
            return _EMPTY
        symbols = np.frombuffer(section.data(), _ELF64_SYMBOL)
        symbols = symbols[(symbols["info"] & 0xF == _FUNCTION) & (symbols["size"] > 0)]
        starts = symbols["value"].copy()
        for segment in elf.iter_segments("PT_LOAD"):
            inside = (symbols["value"] - segment["p_vaddr"]).view(np.uint64) < segment["p_filesz"]
            starts[inside] += segment["p_offset"] - segment["p_vaddr"]
        order, names = starts.argsort(kind="stable"), elf.get_section(section["sh_link"]).data()
        return Table(
            starts[order], (starts + symbols["size"])[order], ints(symbols["name"][order]), names
        )
    return _EMPTY


def kernel_table(kallsyms: Path = Path("/proc/kallsyms")) -> Table:
    """Empty if the addresses are hidden from this user."""
    starts, offsets, names = [], [], bytearray()
    with suppress(OSError), kallsyms.open("rb") as file:
        for line in file:
            address, kind, name = line.split()[:3]
            if kind in b"tTwW" and (start := int(address, 16)):
                starts.append(start - (1 << 64) * (start >> 63))
                offsets.append(len(names))
                names += name + b"\0"
    order = ints(starts).argsort(kind="stable")
    ordered = ints(starts)[order]
    return Table(
        ordered, np.append(ordered[1:], ordered[-1:] + 4096), ints(offsets)[order], bytes(names)
    )


class Symbolizer:
    def __init__(self) -> None:
        self._numbers: dict[str, int] = {"[other]": 0}
        self._mappings: dict[int, list[tuple[int, int, int, bytes]]] = {}  # newest last
        self._parents: dict[int, int] = {}
        self._known: dict[tuple[int, int], tuple[int, int]] = {}

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._numbers)

    @cached_property
    def _kernel(self) -> Table:
        return kernel_table()

    def note_mapping(self, pid: int, start: int, size: int, offset: int, path: bytes) -> None:
        mappings = self._mappings.setdefault(pid, [])
        mappings.append((start, start + size, offset, path))
        del mappings[:-_MOST_MAPPINGS]
        self._known.clear()

    def note_process(self, pid: int) -> None:
        """What it mapped before the events were opened."""
        known = self._mappings.get(pid, [])
        present = set(_executable_mappings(pid)) - set(known)
        self._mappings[pid] = [*sorted(present), *known]

    def note_parents(self, parents: dict[int, int]) -> None:
        if len(self._parents) > 16 * _MOST_PROCESSES:
            self._parents.clear()
        self._parents |= parents

    def resolve(self, pids: Ints, addresses: Ints) -> tuple[Ints, Ints]:
        """Numbers into `names`, and offsets."""
        if len(self._mappings) > _MOST_PROCESSES or len(self._known) > 4 * _MOST_NAMES:
            self._mappings = dict(list(self._mappings.items())[-_MOST_PROCESSES // 2 :])
            self._known.clear()
        keys = list(zip((pids * (addresses >= 0)).tolist(), addresses.tolist(), strict=True))
        refreshed: set[int] = set()
        for key in set(keys) - self._known.keys():
            name, offset = self._look_up(*key, refreshed)
            if name not in self._numbers and len(self._numbers) < _MOST_NAMES:
                self._numbers[name] = len(self._numbers)
            self._known[key] = self._numbers.get(name, 0), offset
        numbers, offsets = ints([self._known[key] for key in keys]).reshape(-1, 2).T
        return numbers, offsets

    def _look_up(self, pid: int, address: int, refreshed: set[int]) -> tuple[str, int]:
        if address < 0:
            return self._kernel.find(address) or ("[kernel]", 0)
        # A child that has ended, and never called exec, ran its parent's code.
        for _ in range(_MOST_GENERATIONS):
            if found := self._in_process(pid, address, refreshed):
                return found
            if not (pid := self._parents.get(pid, 0)):
                break
        return "[unknown]", address

    def _in_process(self, pid: int, address: int, refreshed: set[int]) -> tuple[str, int] | None:
        for start, end, file_offset, path in reversed(self._mappings.get(pid, ())):
            if start <= address < end:
                return _in_file(pid, path, address - start + file_offset)
        if pid in refreshed:
            return None
        refreshed.add(pid)
        self.note_process(pid)
        return self._in_process(pid, address, refreshed)


def _executable_mappings(pid: int) -> list[tuple[int, int, int, bytes]]:
    found = []
    for line in read_text(Path(f"/proc/{pid}/maps")).split("\n"):
        if len(fields := line.split(maxsplit=5)) >= 5 and "x" in fields[1]:
            start, end = (int(each, 16) for each in fields[0].split("-"))
            found.append((start, end, int(fields[2], 16), os.fsencode("".join(fields[5:]))))
    return found


def _in_file(pid: int, path: bytes, offset: int) -> tuple[str, int]:
    text = os.fsdecode(path)
    nameless = f"[{clean(text.rpartition('/')[2].strip('[]')) or 'anon'}]", offset
    # The process's own root first: it may be in a container.
    for file in (Path(f"/proc/{pid}/root{text}"), Path(text)) if text.startswith("/") else ():
        with suppress(OSError):
            if file.is_file():
                status = file.stat()
                identity = status.st_dev, status.st_ino, status.st_mtime_ns
                return elf_table(_File(identity, file)).find(offset) or nameless
    return nameless
