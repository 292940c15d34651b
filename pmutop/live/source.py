"""This machine's counters as a Source."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import count

import numpy as np
import psutil

from pmutop.base.arrays import zeros
from pmutop.base.errors import RunFailed
from pmutop.events.pmu import Request
from pmutop.live.catalogue import Hardware
from pmutop.live.describe import describe
from pmutop.live.opening import Events, spare_descriptors
from pmutop.live.processes import Processes
from pmutop.live.sampling import Sampler
from pmutop.live.targets import Target
from pmutop.readings.reading import Reading


class Live:
    real_time = True

    def __init__(
        self,
        hardware: Hardware,
        target: Target,
        requests: Sequence[Request],
        interval_ns: int,
        with_processes: bool = False,
        has_ended: Callable[[], bool] = lambda: False,
    ) -> None:
        self.interval_ns = interval_ns
        self.has_ended = has_ended
        self._target = target
        self._numbers = count()
        self._start_ns = time.monotonic_ns()
        with ExitStack() as cleanup:
            self._events = Events(hardware, target)
            cleanup.callback(self._events.close)
            with spare_descriptors():
                self._events.open(requests)
            self._setup = describe(hardware, target, requests, self._events)
            try:
                rows = [each.row for each in self._setup.samplers]
                self._sampler = Sampler(self._events.groups, rows, self._start_ns, target.pid)
            except OSError as error:
                raise RunFailed(f"cannot map a ring for samples: {error.strerror}.") from None
            cleanup.callback(self._sampler.close)
            self._cleanup = cleanup.pop_all()
        self._processes = Processes(hardware) if with_processes else None
        self._events.enable()
        self._baseline = self.read()

    def baseline(self) -> Reading:
        return self._baseline

    def read(self, keep_going: Callable[[], bool] = lambda: True) -> Reading:
        """The counts as they stand; the caller keeps the time."""
        topology, number = self._setup.topology, next(self._numbers)
        counts, enabled, running = zeros(3, *self._setup.present.shape)
        time_ns = time.monotonic_ns() - self._start_ns
        for group in self._events.groups:
            rows = [request.row for request in group.requests]
            for instance in group.instances:
                instance.read()
                on, ran, *values = instance.values
                if group.requests[0].attr.pinned and self._target.system_wide and not ran:
                    on = time_ns  # a pinned group that does not fit cannot be read at all
                column = topology.column(instance.cpu)
                counts[rows, column] += values
                enabled[rows, column] += ran if group.partial else on
                running[rows, column] += ran
        story = self._target.description
        if self._target.pid and not psutil.pid_exists(self._target.pid):
            story += " It has ended."
        return Reading(
            self._setup,
            time_ns,
            counts,
            enabled,
            running,
            self._sampler.tallies(),
            story=story,
            number=number,
            load=np.array(psutil.cpu_percent(percpu=True)) / 100 if self._processes else None,
            processes=self._processes.rows() if self._processes and number else (),
        )

    def close(self) -> None:
        self._cleanup.close()
        if self._processes:
            self._processes.close()
