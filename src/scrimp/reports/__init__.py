"""Questions about spend, answered from the ledger as plain data."""
