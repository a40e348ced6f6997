"""The only package that renders. It reads a record and nothing else."""
