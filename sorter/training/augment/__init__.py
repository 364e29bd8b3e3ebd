"""Training images, made from the photographs: crops, packed windows, synthetic belts and a camera's faults."""
