"""What each sampling event delivered between two readings."""

import numpy as np
from msgspec import Struct

from pmutop.base.arrays import Floats, Ints, zeros
from pmutop.readings.reading import Reading
from pmutop.readings.samples import Sample
from pmutop.readings.setup import EventInfo, SamplerInfo

_HOT_SYMBOLS = 20


class Sampled(Struct, frozen=True, eq=False):
    event: EventInfo
    sampler: SamplerInfo
    count: int
    lost: int
    throttled: int
    period: float | None  # in frequency mode, the mean of the samples' own
    top: tuple[tuple[str, int], ...]
    by_level: Ints
    by_latency: Ints
    latest: Ints
    main_symbol: str
    by_site: Ints  # its samples at each instruction
    true_sites: Floats | None
    true_events: int | None

    def newest(self, count: int) -> list[Sample]:
        return [Sample(*row) for row in self.latest[:count].tolist()]

    @property
    def misplaced(self) -> float | None:
        """The share of the main symbol's samples that would have to move to match the truth."""
        if self.true_sites is None or not self.by_site.any():
            return None
        return float(abs(self.by_site / self.by_site.sum() - self.true_sites).sum() / 2)

    @property
    def expected(self) -> float | None:
        return (
            self.true_events / self.period if self.true_events is not None and self.period else None
        )

    @property
    def effective_period(self) -> float | None:
        return (
            self.true_events / self.count if self.true_events is not None and self.count else None
        )


def samples_of(before: Reading, after: Reading) -> tuple[Sampled, ...]:
    old, new = before.samples, after.samples
    found = []
    for place, sampler in enumerate(after.setup.samplers):
        by_symbol = new.by_symbol[place].copy()
        by_symbol[: old.by_symbol.shape[1]] -= old.by_symbol[place]
        count = int(by_symbol.sum())
        ranked = np.argsort(-by_symbol, kind="stable")[:_HOT_SYMBOLS].tolist()
        periods = float(new.period_sum[place] - old.period_sum[place])
        true_events = None
        if before.truth and after.truth:
            gained = after.truth.counts[sampler.row] - before.truth.counts[sampler.row]
            true_events = int(gained.sum())
        found.append(
            Sampled(
                event=after.setup.events[sampler.row],
                sampler=sampler,
                count=count,
                lost=int(new.lost[place] - old.lost[place]),
                throttled=int(new.throttled[place] - old.throttled[place]),
                period=sampler.period or (round(periods / count) if count else None),
                top=tuple((new.symbols[n], int(by_symbol[n])) for n in ranked if by_symbol[n]),
                by_level=new.by_level[place] - old.by_level[place],
                by_latency=new.by_latency[place] - old.by_latency[place],
                latest=new.latest[place],
                main_symbol=new.main_symbol,
                by_site=zeros(0)
                if new.by_site is None or old.by_site is None
                else new.by_site[place] - old.by_site[place],
                true_sites=after.truth.sites if after.truth else None,
                true_events=true_events,
            )
        )
    return tuple(found)
