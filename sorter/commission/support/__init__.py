"""Archives of a line: a bundle for support, without secrets, and a backup, with them."""
