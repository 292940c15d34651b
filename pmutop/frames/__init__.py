"""Rates, ratios, TopDown and errors, derived from two readings."""
