"""Giving freed memory back to the system, which glibc does not do from the middle of a heap."""

import ctypes
import gc


def give_memory_back() -> None:
    """Symbol tables come and go with the programs that run, and leave holes behind."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
