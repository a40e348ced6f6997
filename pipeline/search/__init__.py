"""The search for a less discriminatory alternative.

`searching.search` is the way in. It fits the starting model, and `exploring` then tries the
candidates that `proposals` and `penalties` come up with. `choosing` picks one on the validation
rows, and only `confirming` sees the test rows. `listed` is the way in for a config that names its
candidates itself.
"""
