"""Vendors' event tables: Intel's perfmon JSON and the kernel's pmu-events JSON."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path

import msgspec

from pmutop.base.text import clean, quoted
from pmutop.base.tomlfile import file_error
from pmutop.events.formats import Field
from pmutop.events.pmu import NamedEvent

MAX_BYTES = 32 << 20

Entry = Mapping[str, object]

_FIELDS = {
    "EventCode": "event",
    "UMask": "umask",
    "EdgeDetect": "edge",
    "AnyThread": "any",
    "Invert": "inv",
    "CounterMask": "cmask",
    "Equal": "eq",
}
# The tables give these the pseudo-codes of fixed counters. perf opens them by their GP codes.
_AS_PERF_OPENS = {
    "inst_retired.any": 0xC0,
    "cpu_clk_unhalted.thread": 0x3C,
    "cpu_clk_unhalted.core": 0x3C,
    "cpu_clk_unhalted.thread_any": 0x20003C,
    "cpu_clk_unhalted.ref": 0x0300,
}


@lru_cache(maxsize=64)
def entries_in(path: Path) -> list[Entry]:
    """Those that are events: a table may also hold metrics, or nothing but."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise file_error(path, "larger than the limit of 32 MiB for an event table")
        table = msgspec.json.decode(data.decode("utf-8-sig"))
    except OSError as error:
        raise file_error(path, f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise file_error(path, "not UTF-8 text. Save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise file_error(path, f"not a JSON event table: {error}") from None
    entries = table.get("Events") if isinstance(table, dict) else table
    if not isinstance(entries, list):
        return []
    return [each for each in entries if isinstance(each, dict) and "EventName" in each]


def events_in(path: Path, pmu: str, formats: Mapping[str, Field]) -> Iterator[NamedEvent]:
    """The events of one core PMU."""
    for entry in entries_in(path):
        if entry.get("Unit", pmu) in (pmu, "cpu"):
            name = clean(str(entry["EventName"])).lower()
            try:
                config = _AS_PERF_OPENS.get(name) or _config(entry, formats)
                config1 = _number(entry, "MSRValue", 2**64 - 1)
            except ValueError as error:
                raise file_error(path, f"event {quoted(name)}: {error}") from None
            description = clean(str(entry.get("BriefDescription", "")))
            yield NamedEvent(
                name, config, description, config1, origin=f"catalog {clean(path.name)}"
            )


def _config(entry: Entry, formats: Mapping[str, Field]) -> int:
    config = 0
    for key, name in _FIELDS.items():
        field = formats.get(name)
        value = _number(entry, key, field.maximum if field else 0)
        if name == "umask" and field:
            value |= _number(entry, "UMaskExt", field.maximum >> 8) << 8
        config |= field.pack(value) if field else 0
    return config


def _number(entry: Entry, key: str, maximum: int) -> int:
    """Of several codes the first: an offcore event lists one for each of its registers."""
    text = str(entry.get(key) or 0).split(",")[0].strip().lower()
    try:
        value = int(text, 16 if text.startswith("0x") else 10)
    except ValueError:
        raise ValueError(f"{key} is {quoted(text)}, not a number") from None
    if not 0 <= value <= maximum:
        raise ValueError(f"{key} is {text}, which this chip has no room for. Is the table for it?")
    return value
