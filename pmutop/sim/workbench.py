"""A scenario with the user's own choices laid over it, and changes to either."""

from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pmutop.base.errors import InputError, unknown_variant
from pmutop.base.listing import Entry
from pmutop.base.text import quoted
from pmutop.base.tomlfile import find_file
from pmutop.readings.setup import Note
from pmutop.readings.workbench import Launch
from pmutop.scheduling.rows import verdicts_on
from pmutop.sim.chips import simulated_chip
from pmutop.sim.headstart import HeadStart
from pmutop.sim.listings import chip_entries, event_entries, scenario_entries
from pmutop.sim.run import Run
from pmutop.sim.scenarios.loader import Scenario, load_scenario, scenario_files
from pmutop.sim.scenarios.schema import DEFAULT_CHIP
from pmutop.sim.source import Simulation


class Choices(Struct, frozen=True):
    """None leaves the scenario's own value."""

    chip: str | None = None
    cpus: int | None = None
    events: str | None = None
    interval_ns: int | None = None
    watchdog: bool | None = None
    smt: bool | None = None
    speed: float | None = None
    seed: int = 0
    catalog: Path | None = None
    metrics: tuple[str, ...] = ()


class SimWorkbench:
    def __init__(self, scenario: str, choices: Choices) -> None:
        self._files: dict[str, Path] = scenario_files()
        path = find_file(scenario, self._files, "scenario")
        self._scenario = load_scenario(str(path), choices.catalog)
        self._files[self._scenario.run.scenario] = path
        self._choices = choices
        self._ahead = HeadStart()
        self.run = _combine(self._scenario.run, choices)

    @property
    def scenario(self) -> str:
        return self.run.scenario

    @property
    def event_list(self) -> str:
        return self.run.event_list

    def scenario_names(self) -> list[str]:
        return list(self._files)

    def scenarios(self) -> list[Entry]:
        return scenario_entries(self._files, self._choices.catalog)

    def chips(self) -> list[Entry]:
        return chip_entries(only_simulated=True)

    def event_names(self) -> list[Entry]:
        return event_entries(self.run.chip, self.run.catalog, with_libpfm=True)

    @property
    def metric_words(self) -> tuple[str, ...]:
        return self.run.metrics

    def metric_names(self) -> list[Entry]:
        return self.run.machine_metrics.entries()

    def pick_metrics(self, words: tuple[str, ...], now_ns: int) -> Launch:
        return self._reopen(replace(self._choices, metrics=words), now_ns)

    def check_events(self, text: str) -> list[str]:
        run = replace(self.run, events=text.strip() or None, metrics=())
        return verdicts_on(run.chip, run.requests(), run.settings)

    def start(self) -> Launch:
        return Launch(partial(Simulation, self.run), self._choices.speed or self._scenario.speed)

    def choose_variant(self, name: str | None, alone: bool) -> None:
        """`alone`: for output that can show no other."""
        if name is not None and name not in self.run.variants:
            raise unknown_variant(name, self.run.variants, self.scenario)
        if alone:
            self.run = replace(self.run, variants=(name or self.run.variants[0],))

    def switch_scenario(self, name: str) -> Launch:
        scenario, choices = self._load(name, self._choices)
        self._adopt(scenario, choices)
        names, ahead = self.scenario_names(), self._ahead
        following = names[(names.index(name) + 1) % len(names)]

        def load_following() -> Run:
            scenario, own = self._load(following, choices)
            return _combine(scenario.run, own)

        return replace(
            self.start(),
            open=partial(ahead.take, self.run),
            prepare_next=ahead.plan(load_following),
        )

    def switch_chip(self, name: str, now_ns: int) -> Launch:
        choices = _without_foreign_events(self._scenario.run, replace(self._choices, chip=name))
        return self._reopen(choices, now_ns)

    def edit_events(self, text: str, now_ns: int) -> Launch:
        return self._reopen(replace(self._choices, events=text.strip() or None), now_ns)

    def toggle_watchdog(self, now_ns: int) -> Launch:
        return self._reopen(replace(self._choices, watchdog=not self.run.settings.watchdog), now_ns)

    def remember_interval(self, interval_ns: int) -> None:
        self._choices = replace(self._choices, interval_ns=interval_ns)

    def _load(self, name: str, choices: Choices) -> tuple[Scenario, Choices]:
        """With those of the user's choices that outlast a switch to it."""
        scenario = load_scenario(str(self._files[name]), choices.catalog)
        if scenario.run.events or scenario.run.model.name != DEFAULT_CHIP:  # it is about its own
            choices = replace(choices, chip=None, events=None)
        if scenario.run.lab:  # and its point hangs on these
            choices = replace(choices, interval_ns=None, watchdog=None, speed=None, metrics=())
        return scenario, _without_foreign_events(scenario.run, choices)

    def _reopen(self, choices: Choices, now_ns: int) -> Launch:
        """The workload goes on from where it is; only the events start afresh."""
        self._adopt(self._scenario, choices)
        return Launch(partial(Simulation, replace(self.run, start_ns=now_ns)))

    def _adopt(self, scenario: Scenario, choices: Choices) -> None:
        self.run = _combine(scenario.run, choices)
        self._scenario, self._choices = scenario, choices


def _combine(run: Run, choices: Choices) -> Run:
    """Raises InputError for a chip or an event list that the user got wrong."""
    watchdog = run.settings.watchdog if choices.watchdog is None else choices.watchdog
    run = replace(
        run,
        model=simulated_chip(choices.chip) if choices.chip is not None else run.model,
        cpus=choices.cpus or run.cpus,
        interval_ns=choices.interval_ns or run.interval_ns,
        settings=replace(run.settings, watchdog=watchdog),
        smt=run.smt if choices.smt is None else choices.smt,
        seed=choices.seed,
        catalog=choices.catalog,
    )
    if choices.events is not None:
        run = replace(run, events=choices.events)
        run.requests()
    elif not _parses(run):
        text = f"the events of {quoted(run.scenario)} are not for {run.chip.name}; using its own."
        run = replace(run, events=None, warnings=(Note("default-events", text),))
    if choices.metrics:
        run = replace(run, metrics=choices.metrics)
        run.requests()
    return run


def _without_foreign_events(run: Run, choices: Choices) -> Choices:
    """Events and metrics chosen for one chip are dropped on another that does not know them."""
    run = replace(
        run,
        model=simulated_chip(choices.chip) if choices.chip else run.model,
        catalog=choices.catalog,
        cpus=choices.cpus or run.cpus,
        events=choices.events,
    )
    metrics = tuple(word for word in choices.metrics if run.machine_metrics.knows(word))
    return replace(choices, events=choices.events if _parses(run) else None, metrics=metrics)


def _parses(run: Run) -> bool:
    try:
        run.requests()
    except InputError:
        return False
    return True
