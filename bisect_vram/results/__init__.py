"""The saved format, the names of metrics, and the options."""
