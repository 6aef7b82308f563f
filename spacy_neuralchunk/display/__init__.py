"""Rendering a Doc's spans as text, JSON or HTML."""

from .html import Picture, picture

__all__ = ["Picture", "picture"]
