"""Reading, validating, splitting and writing annotated corpora as gold Docs."""
