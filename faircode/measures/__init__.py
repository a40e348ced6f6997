"""What is measured: each rate and metric is one declaration."""
