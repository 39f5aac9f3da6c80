"""The output folder, and GitHub issues."""
