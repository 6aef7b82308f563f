"""File input and output that the corpus readers and the bulk commands share."""
