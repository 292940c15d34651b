"""Things to choose from, for `list` and the pickers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from pmutop.base.errors import InputError


@dataclass(frozen=True)
class Entry:
    name: str
    description: str
    variants: tuple[str, ...] = ()


def entries_of(files: Mapping[str, Path], describe: Callable[[str, str], Entry]) -> list[Entry]:
    """A broken file is listed with its fault, and does not stop the others."""
    entries = []
    for name, path in files.items():
        try:
            entries.append(describe(name, str(path)))
        except InputError as error:
            entries.append(Entry(name, f"Broken: {str(error).splitlines()[0]}"))
    return entries
