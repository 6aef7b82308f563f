"""Metrics, calibration error, error analysis and evaluation reports."""
