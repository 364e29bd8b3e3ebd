"""The processes of a running line, and their messages."""
