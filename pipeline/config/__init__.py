"""The config: a YAML file that describes an audit. `schema` defines it, and `loading` reads it."""
