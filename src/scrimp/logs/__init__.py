"""One reader for each agent's logs, and the indexer that feeds them to the ledger."""
