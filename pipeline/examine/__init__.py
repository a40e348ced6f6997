"""From a table and a source of decisions to an audit's result: one module for each source."""
