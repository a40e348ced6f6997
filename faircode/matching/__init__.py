"""Sets each group against its reference at equal values of the controls."""
