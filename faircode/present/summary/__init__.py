"""The summary of a decision. It is built once, and every page, terminal and notebook shows it."""
