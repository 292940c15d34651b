"""Opening whatever `replay` takes, as a source."""
