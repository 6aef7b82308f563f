"""Chunking, clauses and slots: each one's vocabulary, input features, targets and recipe."""
