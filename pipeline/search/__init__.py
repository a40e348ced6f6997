"""The search for a less discriminatory alternative.

`searching.search` is the way in. It fits the starting model, then the candidates that `proposals`
and `penalties` come up with, and lets `choosing` pick one on the validation rows. Only
`confirming` sees the test rows, once the choice is made.
"""
