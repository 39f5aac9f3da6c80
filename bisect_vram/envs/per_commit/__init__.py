"""The environment that a commit itself states, for the commands that measure commits as they would really run."""
