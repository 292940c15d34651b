"""What the benchmarks share."""

import sys

PMUTOP = [sys.executable, "-m", "pmutop"]


def report(
    title: str,
    value: float,
    unit: str,
    details: str = "",
    most: float | None = None,
    least: float | None = None,
) -> bool:
    """Prints one row, and returns whether it keeps to its limit."""
    kept = (most is None or value <= most) and (least is None or value >= least)
    limit = "" if most is least is None else f"{'<=' if least is None else '>='} {least or most:g}"
    figure = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    print(
        f"{title:<42}{figure + unit:>14} {limit:<10}{'' if kept else 'MISSED':<7}{details}",
        flush=True,
    )
    return kept
