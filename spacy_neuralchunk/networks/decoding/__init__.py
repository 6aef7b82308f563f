"""Decoding algorithms over the scores of a network. They run on the host, without torch."""
