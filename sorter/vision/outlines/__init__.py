"""From a frame to the outline of each item in it, and that outline's measures."""
