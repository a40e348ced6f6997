"""Each speed target as a ratio to a yardstick that is timed in the same run."""
