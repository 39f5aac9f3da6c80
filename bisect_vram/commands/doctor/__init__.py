"""What will work on this machine, and how the virtual GPU compares with its card."""
