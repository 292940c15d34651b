"""Whether an event list fits a chip, why not, and what would: by the simulator's own scheduler."""
