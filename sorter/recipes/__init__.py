"""Choosing, trying and teaching a product while the daemon runs."""
