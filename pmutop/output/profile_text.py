"""A whole run's profile as plain text."""

from collections.abc import Iterator

from rich.cells import set_cell_size

from pmutop.frames.profile import Grouping, Profile
from pmutop.frames.samples import Sampled
from pmutop.symbols.names import short_name

_ROWS = {
    Grouping.SYMBOL: 20,
    Grouping.OBJECT: 5,
    Grouping.PROCESS: 5,
    Grouping.SOURCE: 16,
    Grouping.LINE: 5,
}
_DETAIL_WIDTH = 24


def profile_lines(sampled: Sampled) -> Iterator[str]:
    profile = sampled.profile
    for grouping in (each for each in profile.groupings if each in _ROWS):
        if grouping is Grouping.SYMBOL or len(profile.rows(grouping, with_totals=False)) > 1:
            yield from _table(sampled, profile, grouping)
    if sampled.sampler.has_stacks and profile.stack_advice:
        yield profile.stack_advice


def _table(sampled: Sampled, profile: Profile, grouping: Grouping) -> Iterator[str]:
    has_totals = profile.has_stacks and grouping is Grouping.SYMBOL
    has_truth = grouping is Grouping.SYMBOL and sampled.top[0].truth is not None
    has_latency, whole = bool(sampled.weight_sum), profile.period or 1
    rows = profile.rows(grouping, has_totals)
    heads = [
        "self",
        *["total"] * has_totals,
        *["true"] * has_truth,
        "samples",
        *["latency"] * has_latency,
    ]
    yield "".join(f"{head:>9}" for head in heads) + f"  by {grouping}"
    for row in rows[: _ROWS[grouping]]:
        cells = [f"{row.period / whole:.2%}", *[f"{row.total / whole:.2%}"] * has_totals]
        cells += [f"{sampled.true_share(row.symbol):.2%}"] if has_truth else []
        cells += [
            f"{row.samples:,}",
            *[f"{row.latency:,.0f}" if row.latency else "-"] * has_latency,
        ]
        detail = f"{set_cell_size(row.detail, _DETAIL_WIDTH)} " if row.symbol >= 0 else ""
        name = short_name(row.name, 100) + f" ({row.detail})" * bool(row.detail and not detail)
        yield "".join(f"{cell:>9}" for cell in cells) + f"  {detail}{'[k] ' * row.is_kernel}{name}"
    if rest := [row for row in rows[_ROWS[grouping] :] if row.samples]:
        yield f"{sum(row.period for row in rest) / whole:9.2%}  in {len(rest):,} more"
