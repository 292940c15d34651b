"""What a source emits: cumulative, frozen readings, and the setup that they share."""
