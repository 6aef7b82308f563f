"""The task of finding nested clauses."""
