"""What every stage shares: items, counts, alarms, errors and the status."""
