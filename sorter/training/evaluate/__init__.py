"""How good an exported model is, measured through the runtime's own code. Nothing here needs torch."""
