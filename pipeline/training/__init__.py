"""Train and mitigate models, on rows that are held in memory."""
