"""Finds where each outlet is, and how late it acts, from how many test pieces it takes."""
