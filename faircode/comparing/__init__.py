"""From counts to gaps, findings and changes."""
