"""What is counted, on whom, and changes to either."""

import re
from collections.abc import Callable

import psutil
from msgspec.structs import replace

from pmutop.base.listing import Entry
from pmutop.live.catalogue import Hardware
from pmutop.live.command import Command
from pmutop.live.requests import DEFAULT_FREQ, Rate, default_sampler, requests_for
from pmutop.live.source import Live
from pmutop.live.targets import Target, default_target, process_target
from pmutop.readings.workbench import Launch


class LiveWorkbench:
    def __init__(
        self,
        hardware: Hardware,
        target: Target,
        events: str | None,
        rate: Rate,
        interval_ns: int,
        command: Command | None = None,
        with_processes: bool = False,
    ) -> None:
        self._hardware = hardware
        self._home = self._target = target
        self._events = events
        self._rate = rate
        self._interval_ns = interval_ns
        self._command = command
        self._with_processes = with_processes

    @property
    def event_list(self) -> str:
        if self._events:
            return self._events
        sampler = default_sampler(self._hardware, self._target, self._rate)
        # A clock samples only if it is told how often.
        rate = (
            f"period={self._rate.period}"
            if self._rate.period
            else f"freq={self._rate.freq or DEFAULT_FREQ}"
        )
        sampler = re.sub(r"^cpu-clock:?", f"cpu-clock/{rate}/", sampler)
        return f"{self._hardware.default_events(self._target.system_wide)},{sampler}"

    def event_names(self) -> list[Entry]:
        return [
            Entry(pmu.spell(event), event.description)
            for pmu in self._hardware.named
            for event in pmu.events.values()
        ]

    def check_events(self, text: str) -> list[str]:
        """Only the kernel can tell, and it is asked when they are opened."""
        return []

    def start(self) -> Launch:
        return self._launch(self._target, self._events)

    def edit_events(self, text: str, now_ns: int) -> Launch:
        return self._launch(self._afresh(self._target), text.strip() or None)

    def follow(self, pid: int) -> Launch:
        """A process, or from the one that is followed back to the first target."""
        back = pid == self._target.pid != self._home.pid
        return self._launch(self._afresh(self._home) if back else process_target(pid), self._events)

    def remember_interval(self, interval_ns: int) -> None:
        self._interval_ns = interval_ns

    def _launch(self, target: Target, events: str | None) -> Launch:
        requests = requests_for(events, self._hardware, target, self._rate)
        self._target, self._events = target, events

        def open_source() -> Live:
            source = Live(
                self._hardware,
                target,
                requests,
                self._interval_ns,
                self._with_processes,
                self._ending(),
            )
            if self._command and not source.baseline().setup.measures_nothing:
                self._command.start()
            return source

        return Launch(open_source)

    def _ending(self) -> Callable[[], bool]:
        """The run ends with the command or the process that it was started on."""
        if command := self._command:
            return lambda: command.status() is not None
        return lambda: self._home.pid is not None and not _is_running(self._home.pid)

    @staticmethod
    def _afresh(target: Target) -> Target:
        """With the threads that there are by now."""
        if target.pid:
            return replace(process_target(target.pid), description=target.description)
        return default_target() if target.best_effort else target


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
