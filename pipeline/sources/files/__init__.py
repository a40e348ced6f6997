"""Readers of text files and workbooks."""
