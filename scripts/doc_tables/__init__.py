"""One module for each table in the docs that is generated from the project's data."""
