"""Small helpers that know nothing of audits."""
