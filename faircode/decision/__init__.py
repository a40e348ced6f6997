"""The gate: whether a model may be released, by a policy that is applied to its audit.

Start with `gate`, which lists the rules. `rules` has one function for each of them.
"""
