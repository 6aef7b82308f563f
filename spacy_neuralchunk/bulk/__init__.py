"""Chunking inputs of any size in one process, in a process pool or on Ray."""
