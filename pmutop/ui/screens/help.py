"""The help page."""

from pmutop.ui.prose import Prose
from pmutop.ui.screens.page import Page

_SECTIONS = {
    "Keys": (
        ("q  Ctrl+C  F10", "Quit"),
        ("n  N  s", "Next scenario, previous, pick one"),
        ("c  e  w", "Pick a chip, edit the events, toggle the NMI watchdog"),
        ("M  D  l", "Pick metrics; count a TopDown node's children; fold it"),
        ("v", "Next driver variant, in a lab that has several"),
        ("Space  .", "Pause, one step"),
        ("+  -  d", "Faster, slower, set the interval between reads"),
        ("T  t  ←  →", "One frame back, one forward"),
        ("[  ]  g", "Leap back, forward, go to a time; or click the scrub bar"),
        ("Home  End", "The start of history, the present"),
        ("1-6  Tab  f", "Focus a pane, the next pane, fill the screen with it"),
        ("↑ ↓  Enter  Esc", "Select a row, explain it, back"),
        ("r", "Registers, field by field"),
        ("a", "Scope: all, socket, core, CPU, or those that a file has"),
        ("/  <  >  R  z", "Filter, sort column, reverse, zero the totals"),
        ("Ctrl+P", "Command palette: themes, save a screenshot"),
    ),
    "On screen": (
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
    ),
}


def help_page() -> Page:
    prose = Prose()
    for heading, rows in _SECTIONS.items():
        prose.section(heading, *(f"{left:<17}{right}" for left, right in rows))
    return Page("Help", prose.text)
