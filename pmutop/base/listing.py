"""Things to choose from, for `list` and the pickers."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from pmutop.base.errors import InputError


class Entry(Struct, frozen=True):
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


def search(entries: Sequence[Entry], words: str) -> list[Entry]:
    """Those that hold every word. Matches in the name come first, and the whole name before all."""
    wanted = words.lower().split()

    def has_every_word(text: str) -> bool:
        return all(word in text.lower() for word in wanted)

    def rank(entry: Entry) -> tuple[bool, bool]:
        return [entry.name.lower()] != wanted, not has_every_word(entry.name)

    found = [each for each in entries if has_every_word(f"{each.name} {each.description}")]
    return sorted(found, key=rank)
