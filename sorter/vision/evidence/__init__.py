"""What a model says of each outline."""
