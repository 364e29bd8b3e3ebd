"""From frames to items."""
