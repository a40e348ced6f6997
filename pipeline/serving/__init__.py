"""Ask a model that runs in another process: behind an endpoint, or in its own environment.

Both are sent the JSON of MLflow's `/invocations`, which `invocations` writes and reads. To the rest
of the audit, `predictor` makes both look like a model that was loaded here.
"""
