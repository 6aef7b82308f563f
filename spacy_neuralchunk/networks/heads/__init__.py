"""Output layers on top of an encoder."""
