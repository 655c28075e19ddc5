"""The docs' generated tables: each is the `table()` of the module that its comment names."""
