"""Intervals and tests, on proportions and their effective sizes."""
