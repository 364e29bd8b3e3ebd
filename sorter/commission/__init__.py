"""The technician's work: setting a line up, calibrating it, diagnosing it and backing it up."""
