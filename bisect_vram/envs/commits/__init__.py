"""A commit as a package: its metadata, its build and its installation."""
