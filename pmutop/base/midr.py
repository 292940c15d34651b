"""The MIDR, the register by which an Arm core names its maker, its part and its version."""

_VERSION_BITS = 0x00F0000F  # the variant and the revision


def is_midr(cpuid: str) -> bool:
    """perf spells a MIDR in hex, and the id of an x86 CPU with its vendor's name."""
    return cpuid.startswith("0x")


def part_of(midr: str) -> int:
    """All of it but the version. Raises ValueError if it is no number in hex."""
    return int(midr, 16) & ~_VERSION_BITS


def version_of(midr: str) -> int:
    return int(midr, 16) & _VERSION_BITS
