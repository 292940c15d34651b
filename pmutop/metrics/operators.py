"""What each operator of perf's language does, on arrays. NaN stands for no value, and spreads."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pmutop.base.arrays import Floats

Value = Floats | float


def _divide(top: Value, bottom: Value) -> Value:
    quotient: Value = top / np.where(bottom == 0, np.nan, bottom)
    return quotient


def _ratio_or_zero(top: Value, bottom: Value) -> Value:
    """perf's d_ratio: a part of something that did not happen is 0, if the part is known."""
    return np.where(bottom == 0, 0 * top, _divide(top, bottom))


def _remainder(top: Value, bottom: Value) -> Value:
    whole_bottom = np.trunc(bottom)
    remainder: Value = np.fmod(np.trunc(top), np.where(whole_bottom == 0, np.nan, whole_bottom))
    return remainder


def _less(left: Value, right: Value) -> Value:
    return np.where(np.isnan(left + right), np.nan, left < right)


def _truth(value: Value) -> Value:
    truth: Value = np.abs(np.sign(value))
    return truth


def _both(left: Value, right: Value) -> Value:
    """One false side decides it, even if the other is unknown."""
    return np.where((left == 0) | (right == 0), 0.0, _truth(left) * _truth(right))


def _either(left: Value, right: Value) -> Value:
    return 1 - _both(1 - _truth(left), 1 - _truth(right))


def _choose(condition: Value, if_true: Value, if_false: Value) -> Value:
    return np.where(np.isnan(condition), np.nan, np.where(condition == 0, if_false, if_true))


OPERATORS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": _divide,
    "%": _remainder,
    "<": _less,
    ">": lambda left, right: _less(right, left),
    "&": _both,
    "|": _either,
    "^": lambda left, right: np.abs(_truth(left) - _truth(right)),
    "min": np.minimum,
    "max": np.maximum,
    "d_ratio": _ratio_or_zero,
    "if": _choose,
}
