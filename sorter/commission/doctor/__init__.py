"""`sorter doctor`: names what is wrong with a line, and its fix. It moves nothing."""
