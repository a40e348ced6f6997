"""Comparing groups: from an audit's counts to its gaps, findings and changes.

Read it in this order:

- `gaps` judges one metric for one pair of groups, and `group_pairs` does so for all pairs at once.
- `disparities` and `harms` tell of the gaps that were flagged, and `caveats` of the data's limits.
- `results` puts these together, and gives the audit's outcome.
- `changes` and `finding_changes` set one audit against an earlier one, if they are `comparable`.
"""
