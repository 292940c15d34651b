"""The live panes."""
