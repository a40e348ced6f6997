"""Training, scoring and mitigation, on rows held in memory."""
