"""Frames as text, CSV and JSON."""
