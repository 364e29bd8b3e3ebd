"""Measures a machine, guided step by step, and writes what it finds into the line file."""
