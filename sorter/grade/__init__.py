"""From items to verdicts, and the library of a line's recipes."""
