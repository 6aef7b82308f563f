"""Word embeddings and contextual encoders."""
