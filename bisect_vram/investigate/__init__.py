"""Steps that several commands share, and that need runs: confirm a pair, search a range, minimise a set."""
