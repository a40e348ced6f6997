"""Keeps the labels and decisions of a few people out of everything that is published.

"A few" is fewer than `min_group_size`. A *cell* is a group, or a combination of groups. A small
cell is hidden. Where it would follow by subtraction from the others, a larger one is hidden too,
as its *cover*. `groups` protects the counts, and `disclosure` every figure that needs more.
"""
