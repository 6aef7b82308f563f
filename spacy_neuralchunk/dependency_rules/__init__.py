"""Rules over dependency trees, in Universal Dependencies or the English scheme of spaCy."""
