"""Compare, gate and verify, from records alone."""
