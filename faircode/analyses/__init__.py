"""Why there is a gap: controls, slices, labels and drivers. None of it changes a verdict."""
