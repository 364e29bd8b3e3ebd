"""Moves a line by hand, and records from it."""
