"""The YAML file that describes an audit."""
