"""Whether a line can keep up, and what it risks, worked out before anything moves."""
