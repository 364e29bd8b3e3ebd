"""Times a line's stages on this computer, and works out what it can hold."""
