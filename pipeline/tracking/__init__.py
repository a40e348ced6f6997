"""All dealings with MLflow: its runs, its models and its registry."""
