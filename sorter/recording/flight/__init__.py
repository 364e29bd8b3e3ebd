"""The flight recorder: what vision was given and what it made of it, kept in memory, saved, and gone through again."""
