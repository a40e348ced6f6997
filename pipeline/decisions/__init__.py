"""One module for each source of decisions. Each returns `Decisions`."""
