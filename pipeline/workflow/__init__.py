"""The steps of an audit, in order."""
