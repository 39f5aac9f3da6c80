"""``matrix``: repros by versions by cards, held against an earlier night."""
