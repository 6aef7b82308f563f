"""Tokenization, normalization, sentence segmentation, markup and language rules."""
