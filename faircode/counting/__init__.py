"""The only code that sees rows."""
