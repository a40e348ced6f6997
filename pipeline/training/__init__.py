"""Splitting, fitting and mitigation, on rows held in memory."""
