"""Benchmarks of this package and its baselines. Each docs page gives its command."""
