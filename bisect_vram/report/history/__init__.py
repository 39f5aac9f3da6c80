"""Findings and figures across releases. A matrix's page is the history of one result."""
