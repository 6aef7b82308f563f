"""The span type, tag schemes, span groups, and the alignment of gold spans."""
