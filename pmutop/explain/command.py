"""A `perf stat` or `perf record` command as people type it: taken apart, and put together again."""

import re
import shlex
from collections.abc import Iterator, Sequence

from msgspec import Struct

from pmutop.base.errors import InputError
from pmutop.base.text import printable, quoted
from pmutop.explain.machine import Tool

_PERF = re.compile(r"(?:.*/)?perf(?:_[\d.]+)?")
# The options that take a value, which could be mistaken for the workload.
_SHORT_WITH_VALUE = {"stat": "eMCpItrxoGDb", "record": "eCpFcomtGDjkru"}
_LONG_WITH_VALUE = re.compile(
    r"event|metrics|cpu|pid|tid|repeat|field-separator|output|log-fd|pre|post|cgroup|delay|filter"
    r"|for-each-cgroup|interval-print|interval-count|timeout|control|td-level|cputype|pfm-events"
    r"|bpf-prog|bpf-attr-map|freq|count|mmap-pages|call-graph|branch-filter|clockid|realtime|uid"
    r"|proc-map-timeout|max-size|affinity|mmap-flush|synth|vmlinux|switch-output-event"
    r"|switch-max-files|num-thread-synthesize"
)
# These take a value only if it is attached to them.
_SHORT_WITH_OPTIONAL_VALUE = {"stat": "", "record": "SIz"}
_LONG_NAMES = {
    "event": "e",
    "metrics": "M",
    "detailed": "d",
    "all-cpus": "a",
    "cpu": "C",
    "freq": "F",
    "count": "c",
}


class Option(Struct, frozen=True):
    name: str  # its letter, or its long name if it has none
    value: str | None
    words: tuple[str, ...]  # as it was typed


class PerfCommand(Struct, frozen=True):
    head: tuple[str, ...]  # up to and with `stat` or `record`
    tool: Tool
    options: tuple[Option, ...]
    workload: tuple[str, ...]

    def values(self, name: str) -> list[str]:
        return [each.value or "" for each in self.options if each.name == name]

    def number(self, name: str) -> int | None:
        values = [each for each in self.values(name) if re.fullmatch(r"[0-9]{1,18}", each)]
        return int(values[-1]) if values else None

    def spell(self, events: str | None = None, more: Sequence[str] = ()) -> str:
        """The command as text, with `events` in place of its own if they are given."""
        words = list(self.head)
        waiting = ["-e", events] if events else []  # for the place of the first -e
        for option in self.options:
            if option.name == "e" and events:
                words, waiting = words + waiting, []
            else:
                words += option.words
        return printable(shlex.join([*words, *waiting, *more, *self.workload]))


def parse_command(argv: Sequence[str]) -> PerfCommand:
    """The command may be one quoted word, and may begin with a prompt, sudo or the like."""
    try:
        words = shlex.split(argv[0].replace("\\\n", " ")) if len(argv) == 1 else list(argv)
    except ValueError as error:
        raise InputError(f"the command cannot be split into words: {error}.") from None
    if words[:1] in (["$"], ["#"]):
        del words[0]
    for place, word in enumerate(words[:-1]):
        for tool in ("stat", "record"):
            if _PERF.fullmatch(word) and words[place + 1] == tool:
                rest = words[place + 2 :]
                options = tuple(_options(rest, tool))
                return PerfCommand(tuple(words[: place + 2]), tool, options, tuple(rest))
    raise InputError(
        f"{quoted(' '.join(words))} is no `perf stat` or `perf record` command.\n"
        "Give one after --, or give events with -e."
    )


def _options(words: list[str], tool: Tool) -> Iterator[Option]:
    """Takes the options off the front of `words`, and leaves the workload there."""

    def next_word(option: str) -> str:
        if not words:
            raise InputError(f"the command ends with {quoted(option)}, which needs a value.")
        return words.pop(0)

    while words and words[0].startswith("-") and words[0] not in ("-", "--"):
        word = words.pop(0)
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            if not equals and _LONG_WITH_VALUE.fullmatch(name):
                value = next_word(word)
                yield Option(_LONG_NAMES.get(name, name), value, (word, value))
            else:
                yield Option(_LONG_NAMES.get(name, name), value or None, (word,))
            continue
        letters = word[1:]
        while letters:
            letter, letters = letters[0], letters[1:]
            if letter in _SHORT_WITH_VALUE[tool] and not letters:
                value = next_word(word)
                yield Option(letter, value, (f"-{letter}", value))
            elif letter in _SHORT_WITH_VALUE[tool] + _SHORT_WITH_OPTIONAL_VALUE[tool]:
                yield Option(letter, letters, (f"-{letter}{letters}",))
                letters = ""
            else:
                yield Option(letter, None, (f"-{letter}",))
