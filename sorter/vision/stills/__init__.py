"""Items in a single picture, whose background has not been learned."""
