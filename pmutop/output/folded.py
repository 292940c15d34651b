"""Stacks as flame graph tools take them: `command;outermost;...;leaf COUNT`, a line each."""

from collections import Counter
from collections.abc import Iterator
from functools import cache

from pmutop.frames.profile import Profile

_LINES_A_CHUNK = 4096


def folded_counts(profile: Profile) -> Counter[str]:
    symbols = profile.names.symbols.items

    @cache
    def name(symbol: int) -> str:
        return _field(symbols[symbol].name)

    @cache
    def path(callers: int) -> str:
        return "".join(f"{name(each)};" for each in reversed(profile.names.callers_of(callers)))

    counts: Counter[str] = Counter()
    for stack in profile.stacks:
        line = f"{_field(stack.command)};{path(stack.callers)}{name(stack.symbol)}"
        counts[line] += stack.samples
    return counts


def folded_text(counts: Counter[str]) -> Iterator[str]:
    stacks = sorted(counts)
    for start in range(0, len(stacks), _LINES_A_CHUNK):
        yield "".join(f"{each} {counts[each]}\n" for each in stacks[start : start + _LINES_A_CHUNK])


def _field(name: str) -> str:
    """A semicolon in a name, as Java's have, would start a frame."""
    return name.replace(";", ":")
