"""Rates and gaps period by period, and alarms that allow for looking every time."""
