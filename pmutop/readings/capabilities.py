"""What a source can tell and do. Panes, wording and warnings ask this, not which source it is."""

from msgspec import Struct


class Capabilities(Struct, frozen=True):
    sample: bool = True
    list_processes: bool = False
    tell_load: bool = True  # how busy each CPU was
    tell_encodings: bool = True  # and the widths of registers
    tell_chip: bool = True  # or else the chip is the user's word or a guess, and may be wrong
    split_by_any_scope: bool = True  # or else only by those that its rows were printed in


SIMULATION = Capabilities()
THIS_MACHINE = Capabilities(list_processes=True)
PRINTED_COUNTS = Capabilities(
    sample=False, tell_load=False, tell_encodings=False, tell_chip=False, split_by_any_scope=False
)
RECORDED_SAMPLES = Capabilities(tell_load=False, split_by_any_scope=False)
