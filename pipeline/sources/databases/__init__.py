"""Tables inside databases. Each module but `base` and `reading` serves one kind of database."""
