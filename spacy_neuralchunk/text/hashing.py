"""Hashed keys, which a model saves instead of words that may be private."""

from zlib import crc32

_PREFIX = "1:"  # No vocabulary word has this prefix, since its digits are normalized to 0.


def hash_word(word: str) -> str:
    """Return the hashed key of `word`."""
    return f"{_PREFIX}{crc32(word.encode(errors='surrogatepass')):08x}"


def is_hashed(key: str) -> bool:
    """Whether `key` is a result of `hash_word`."""
    return key.startswith(_PREFIX)
