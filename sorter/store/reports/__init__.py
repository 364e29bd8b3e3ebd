"""A lot's figures, and the text, page and CSV that show them."""
