"""Distillation: a teacher labels plain text, and a small student model trains on the labels."""
