"""Labelled photographs, and the items cut out of them."""
