"""The hook that starts our code inside measured processes."""
