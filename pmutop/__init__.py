"""A terminal monitor for CPU performance counters."""

__version__ = "0.1.0"
