"""What is measured.

A *measure* is one figure of a group: a rate, a mean or a coefficient. A *metric* is the gap between
two groups' values of a measure. Each of them is one declaration.
"""
