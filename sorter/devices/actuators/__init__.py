"""What ejects. A new kind is one file here, and a line in `kinds.py`."""
