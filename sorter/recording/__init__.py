"""Recent frames and items, flights, and replaying them."""
