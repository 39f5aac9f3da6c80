"""What a matrix's report says."""
