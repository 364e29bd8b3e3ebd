"""From frames to verdicts, with no process and no device: what the daemon, `replay` and the Python API run."""
