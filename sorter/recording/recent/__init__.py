"""The last few thousand items and requests, and the live picture, which are shared with other processes."""
