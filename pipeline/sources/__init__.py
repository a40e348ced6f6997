"""Finding and reading the user's table."""
