"""Random numbers that depend on (seed, stream, CPU, index) and on nothing drawn before."""

import hashlib

import numpy as np

from pmutop.base.arrays import Floats, Ints

# The constants of the SplitMix64 generator, and one more odd multiplier for the CPU.
_STEP = np.uint64(0x9E3779B97F4A7C15)
_MIX_1 = np.uint64(0xBF58476D1CE4E5B9)
_MIX_2 = np.uint64(0x94D049BB133111EB)
_CPU_STEP = np.uint64(0xD1B54A32D192ED03)
_SHIFTS = tuple(np.uint64(shift) for shift in (30, 27, 31, 11))
_DRAWS = np.arange(8, dtype=np.uint64)[:, None] * np.uint64(0xAEF17502108EF2D9)


def stream_key(seed: int, stream: str) -> int:
    digest = hashlib.blake2b(f"{seed}/{stream}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def uniforms(key: int | Ints, cpus: Ints, index: Ints, draws: int = 1) -> Floats:
    """[draw, ...] in [0, 1), for keys, CPUs and indices that broadcast together."""
    # Viewed as unsigned: mixing uint64 with int64 would give float64.
    state = (index + key).view(np.uint64) * _STEP + cpus.view(np.uint64) * _CPU_STEP
    bits = state.reshape(1, -1) + _DRAWS[:draws]
    bits ^= bits >> _SHIFTS[0]
    bits *= _MIX_1
    bits ^= bits >> _SHIFTS[1]
    bits *= _MIX_2
    bits ^= bits >> _SHIFTS[2]
    fractions: Floats = (bits >> _SHIFTS[3]).view(np.int64) * 2.0**-53
    return fractions.reshape(draws, *state.shape)
