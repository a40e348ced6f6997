"""Confidence intervals and tests, on shares and means and their effective sizes.

An *effective size* is the number of independent, equally weighted rows that would give an estimate
of the same precision. With it, plain formulas hold for weighted rows and repeated people too.
"""
