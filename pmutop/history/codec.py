"""Readings and setups as the bytes of a recording. docs/replay.md has the format."""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec.structs import replace

from pmutop.base.arrays import Floats, Ints
from pmutop.base.text import printable
from pmutop.readings.capabilities import PRINTED_COUNTS, SIMULATION, THIS_MACHINE
from pmutop.readings.processes import ProcessRow, SystemUse
from pmutop.readings.reading import Reading, Truth
from pmutop.readings.registers import RegisterBank, RegisterInfo, Rotation
from pmutop.readings.samples import SampleTallies
from pmutop.readings.setup import Note, Setup

MAX_BYTES = 1 << 28  # of one entry, unpacked

_ARRAY = 1  # the MessagePack extension
_DTYPES = {"i": "<i8", "f": "<f8", "b": "|b1"}

Stored = TypeVar("Stored")


class Bank(msgspec.Struct):
    pmu: str
    registers: tuple[RegisterInfo, ...]
    cpus: Ints


class Constants(msgspec.Struct):
    """What one driver variant keeps for a whole segment."""

    setup: Setup
    banks: list[Bank]


class Values(msgspec.Struct, omit_defaults=True):
    """The rest of its reading."""

    time_ns: int
    number: int
    counts: Ints
    time_enabled: Ints
    time_running: Ints
    samples: SampleTallies  # without the symbols' names
    symbols: int  # how many of the segment's it knows
    registers: list[Ints] = []
    rotations: tuple[Rotation, ...] = ()
    truth: Truth | None = None
    story: str = ""
    load: Floats | None = None
    processes: tuple[ProcessRow, ...] = ()
    system: SystemUse | None = None
    notes: tuple[Note, ...] = ()
    printed_shares: Mapping[str, Floats] | None = None


_SHARED = [
    name for name in Values.__struct_fields__ if name not in ("samples", "symbols", "registers")
]


def pack_constants(reading: Reading) -> bytes:
    return _pack(
        [
            Constants(each.setup, [Bank(b.pmu, b.registers, b.cpus) for b in each.registers])
            for each in reading.variants
        ]
    )


def pack_values(reading: Reading) -> bytes:
    return _pack(
        [
            Values(
                samples=replace(each.samples, symbols=()),
                symbols=len(each.samples.symbols),
                registers=[bank.values for bank in each.registers],
                **{name: getattr(each, name) for name in _SHARED},
            )
            for each in reading.variants
        ]
    )


def unpack_constants(data: bytes) -> list[Constants]:
    return [
        replace(each, setup=_with_capabilities(each.setup))
        for each in _unpack(data, list[Constants])
    ]


def _with_capabilities(setup: Setup) -> Setup:
    """The first recordings hold none, and so get the default, which is a simulation's."""
    if setup.simulated or setup.can != SIMULATION:
        return setup
    return replace(setup, can=PRINTED_COUNTS if setup.prescaled else THIS_MACHINE)


def unpack_reading(
    data: bytes, constants: Sequence[Constants], symbols: tuple[str, ...]
) -> Reading:
    """Raises ValueError if the bytes are damaged."""
    first, *others = (
        _reading(values, own, symbols)
        for values, own in zip(_unpack(data, list[Values]), constants, strict=True)
    )
    return replace(first, others=tuple(others)) if others else first


def _reading(values: Values, constants: Constants, symbols: tuple[str, ...]) -> Reading:
    setup = constants.setup
    arrays = (values.counts, values.time_enabled, values.time_running, setup.present)
    if {each.shape for each in arrays} != {(len(setup.events), setup.topology.cpus)}:
        raise ValueError("its counts do not match its events")
    banks = zip(constants.banks, values.registers, strict=True)
    return Reading(
        setup,
        samples=replace(values.samples, symbols=symbols[: values.symbols]),
        registers=tuple(RegisterBank(b.pmu, b.registers, b.cpus, held) for b, held in banks),
        **{name: getattr(values, name) for name in _SHARED},
    )


def _pack(value: object) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(value, enc_hook=_encode), 1)


def _unpack(data: bytes, kind: type[Stored]) -> Stored:
    try:
        stream = zlib.decompressobj()
        packed = stream.decompress(data, MAX_BYTES)
        if not stream.eof:
            raise ValueError("an entry is cut short, or too large")
        plain = _made_printable(msgspec.msgpack.decode(packed, ext_hook=_decode_array))
        return msgspec.convert(plain, kind)
    except (zlib.error, msgspec.MsgspecError, TypeError, KeyError, RecursionError) as error:
        raise ValueError(str(error)) from None


def _encode(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    assert isinstance(value, np.ndarray)
    array = np.ascontiguousarray(value, _DTYPES[value.dtype.kind])
    # All lowest bytes first, then the next: the high bytes are alike, and compress to nothing.
    planes = array.reshape(-1).view(np.uint8).reshape(-1, array.itemsize).T.tobytes()
    return msgspec.msgpack.Ext(
        _ARRAY, msgspec.msgpack.encode((value.dtype.kind, value.shape, planes))
    )


def _decode_array(code: int, data: memoryview) -> object:
    kind, shape, planes = msgspec.msgpack.decode(data)
    dtype = np.dtype(_DTYPES[kind])
    items = np.frombuffer(planes, np.uint8).reshape(dtype.itemsize, -1).T
    return np.frombuffer(items.tobytes(), dtype).reshape(shape)


def _made_printable(value: Any) -> Any:
    """A recording may come from anyone."""
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, dict):
        return {key: _made_printable(each) for key, each in value.items()}
    return [_made_printable(each) for each in value] if isinstance(value, list) else value
