"""What the commands and the calls from Python do, step by step. Start with `steps.py`."""
