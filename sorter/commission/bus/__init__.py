"""Scans, watches and tries a bus."""
