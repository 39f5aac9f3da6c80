"""Finding the least change with which a whole run fits, and saying it in the user's own terms."""
