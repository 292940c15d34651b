"""The help page."""

from collections.abc import Iterator

from textual.binding import Binding
from textual.dom import DOMNode
from textual.keys import format_key

from pmutop.ui.prose import Prose
from pmutop.ui.screens.page import Page

_ON_SCREEN = (
    ("SIMULATED", "Every figure was read from modelled registers"),
    ("LIVE", "Real counters; n, s, v, c, w, r, + and - do not apply"),
    ("REPLAY", "A file or a pipe; n, s, c, e, w and d do not apply"),
    ("CPUs", "A bar a CPU: its share of cycles that were not halted"),
    ("on", "The counter at the last tick; -- waits, free never stops"),
    ("per s", "Events a second of the run's own time, already scaled"),
    ("ran", "The share of time on a counter; under 100% is an estimate"),
    ("error", "How far the figure is from what the workload really did"),
    ("!  ?", "Over its threshold; over its limit, with a node above it uncounted"),
    ("~", "Its inputs took turns in different groups, and need not agree"),
)


def help_page(*owners: type[DOMNode]) -> Page:
    """The keys are those of the owners' bindings that have a description."""
    prose = Prose()
    for heading, rows in (("Keys", _keys_of(owners)), ("On screen", _ON_SCREEN)):
        prose.section(heading, *(f"{left:<12}{right}" for left, right in rows))
    return Page("Help", prose.text)


def _keys_of(owners: tuple[type[DOMNode], ...]) -> Iterator[tuple[str, str]]:
    for binding in (each for owner in owners for each in owner.BINDINGS):
        if isinstance(binding, Binding) and binding.description:
            key = binding.key if binding.key in ("enter", "escape") else format_key(binding.key)
            yield binding.key_display or (key.title() if key[1:] else key), binding.description
