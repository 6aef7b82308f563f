"""From an annotated corpus to a trained and scored pipeline."""
