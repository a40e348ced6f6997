"""Lets `python -m pipeline` start the command."""

from pipeline.cli import start

start()
